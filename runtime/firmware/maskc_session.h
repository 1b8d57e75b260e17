/* Calls of the export, as every protocol makes them. The functions return a MASKC_ status. */
#ifndef MASKC_SESSION_H
#define MASKC_SESSION_H

#include "maskc_build.h"

/* Shares the secrets in maskc_input. Needed after they change. */
int maskc_session_share(void);

/* Refreshes the shares, calls the function with the trigger high, and fills maskc_output. */
int maskc_session_run(void);

/* How long the function took in the last run, with its draws. */
extern uint32_t maskc_session_cycles;

#if MASKC_MASKS_OFF_COMMAND
/* While this is set, every mask is a constant. Share again after changing it. */
extern int maskc_session_masks_are_off;
#endif

#endif
