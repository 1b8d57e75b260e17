/* A kernel clears up after a plain `fill`, but not the FPU's registers or a deep stack. */
#ifndef MASKC_CLEAN_RETURN_H
#define MASKC_CLEAN_RETURN_H

#if defined(__GNUC__) && defined(__ARM_ARCH_7EM__)

#define MASKC_OWN_FRAME __attribute__((noinline))

/* Comes last in `fill`, after a call of a MASKC_OWN_FRAME function that did the work in at most
 * 16 * `rows` bytes of stack. Zeroes that stack, the frame of an interrupt below it and the caller-saved
 * registers, then passes zeros over both buses and through the ALU. */
static inline __attribute__((always_inline)) void maskc_clean_return(unsigned rows)
{
    rows += 7; /* 26 words with the FPU's, and one to align them */
    __asm__ volatile("movs r0, #0\n\tmovs r1, #0\n\tmovs r2, #0\n\tmovs r3, #0\n\t"
                     "mov lr, r0\n\tmov r12, sp\n"
                     "1:\tpush {r0-r3}\n\tsubs %0, #1\n\tbne 1b\n\t"
                     "ldr r1, [sp]\n\tmov sp, r12\n\teors r0, r1"
                     : "+r"(rows)
                     :
                     : "r0", "r1", "r2", "r3", "r12", "lr", "cc", "memory");
#ifdef __ARM_FP /* the compiler may have parked words in s0 to s15 */
    __asm__ volatile(".irp d, d0, d1, d2, d3, d4, d5, d6, d7\n\tvmov \\d, %0, %0\n\t.endr"
                     :
                     : "r"(0)
                     : "d0", "d1", "d2", "d3", "d4", "d5", "d6", "d7");
#endif
}

#else /* no proof speaks of another processor's registers */

#define MASKC_OWN_FRAME
#define maskc_clean_return(rows) ((void)0)

#endif
#endif
