/* Interrupts are off between maskc_enter and maskc_leave, but inside `fill`: a kernel leaves no share in a
 * register when it draws. The header says how to choose another way. */
typedef struct {
    maskc_rng source; /* stands in for the caller's */
    uint32_t before;  /* the caller's setting */
#ifdef MASKC_INTERRUPT_HOOKS
    const maskc_rng *callers;
#endif
} maskc_guard;

#if defined(MASKC_INTERRUPT_HOOKS) && defined(MASKC_ALLOW_INTERRUPTS)
#error "define MASKC_INTERRUPT_HOOKS or MASKC_ALLOW_INTERRUPTS, not both"
#elif defined(MASKC_INTERRUPT_HOOKS)

static inline int maskc_enter(maskc_guard *guard)
{
    guard->before = maskc_interrupts_off();
    return 1;
}

static inline void maskc_leave(const maskc_guard *guard)
{
    maskc_interrupts_restore(guard->before);
}

static int maskc_fill_outside(void *context, uint32_t *words, size_t count)
{
    maskc_guard *guard = (maskc_guard *)context;
    int status;
    maskc_leave(guard);
    status = guard->callers->fill(guard->callers->context, words, count);
    maskc_enter(guard);
    return status;
}

static inline const maskc_rng *maskc_source(maskc_guard *guard, const maskc_rng *rng)
{
    guard->callers = rng;
    guard->source.fill = maskc_fill_outside;
    guard->source.context = guard;
    return &guard->source;
}

#elif defined(MASKC_ALLOW_INTERRUPTS) || !defined(__ARM_ARCH_PROFILE) || __ARM_ARCH_PROFILE != 'M'

#define maskc_enter(guard) ((void)(guard), 1)
#define maskc_leave(guard) ((void)0)
#define maskc_source(guard, rng) (rng)

#elif !defined(__GNUC__)
#error "masking interrupts needs GNU inline assembly: define MASKC_INTERRUPT_HOOKS, and write the two hooks"
#else

/* The core ignores CPSID from unprivileged code, to which PRIMASK then reads as 0. */
static inline int maskc_enter(maskc_guard *guard)
{
    uint32_t now;
    __asm__ volatile("mrs %0, primask\n\tcpsid i\n\tmrs %1, primask" : "=r"(guard->before), "=r"(now)::"memory");
    return now != 0;
}

static inline void maskc_leave(const maskc_guard *guard)
{
    __asm__ volatile("msr primask, %0" ::"r"(guard->before) : "memory");
}

static int maskc_fill_outside(void *context, uint32_t *words, size_t count)
{
    const maskc_rng *rng = (const maskc_rng *)context;
    int status;
    __asm__ volatile("cpsie i" ::: "memory");
    status = rng->fill(rng->context, words, count);
    __asm__ volatile("cpsid i" ::: "memory");
    return status;
}

static inline const maskc_rng *maskc_source(maskc_guard *guard, const maskc_rng *rng)
{
    guard->source.fill = maskc_fill_outside;
    guard->source.context = (void *)(uintptr_t)rng;
    return guard->before ? rng : &guard->source;
}

#endif
