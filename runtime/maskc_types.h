/* What all output of maskc has in common. Any number of generated headers may repeat it. */
#include <stddef.h>
#include <stdint.h>

#define MASKC_OK 0
#define MASKC_ERROR_RANDOM 1    /* the source failed; the output is all zero */
#define MASKC_ERROR_ARGUMENT 2  /* a pointer is null or misaligned, or buffers overlap */
#define MASKC_ERROR_FAULT 3     /* a check has detected a fault; the output is all zero */
#define MASKC_ERROR_TAG 4       /* the message is not authentic; the output is all zero */
#define MASKC_ERROR_LENGTH 5    /* the function does not allow this size, or no buffer has it */
#define MASKC_ERROR_ORDER 6     /* there is no key, or the calls are out of order; the output is all zero */
#define MASKC_ERROR_PRIVILEGE 8 /* unprivileged code cannot mask interrupts; the output is all zero */
#define MASKC_ERROR_RANGE 9     /* an index or an `int` is out of range; the output is all zero */

#ifndef MASKC_RNG_DEFINED
#define MASKC_RNG_DEFINED
/* The caller's source of randomness. `fill` writes `count` fresh, uniform, unpredictable words and
 * returns 0, or returns anything else if it cannot. It keeps no word for a later call. The kernel clears up
 * after a `fill` with a few words of stack; one that uses more wipes its own. */
typedef struct maskc_rng {
    int (*fill)(void *context, uint32_t *words, size_t count);
    void *context;
} maskc_rng;

/* Yours to define, and only with -DMASKC_INTERRUPT_HOOKS. The second gets what the first returned. */
uint32_t maskc_interrupts_off(void);
void maskc_interrupts_restore(uint32_t before);
#endif
