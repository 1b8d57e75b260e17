/* What maskc_script.c needs of the file that is generated for the library under test. */
#ifndef MASKC_SCRIPT_H
#define MASKC_SCRIPT_H

#include "maskc_types.h"

extern uint32_t maskc_memory[]; /* for all buffers and contexts */
extern uintptr_t maskc_arguments[], maskc_strides[];

/* Calls a function of the library on maskc_arguments, and returns its status. */
int maskc_invoke(uint32_t function, const maskc_rng *rng);

#endif
