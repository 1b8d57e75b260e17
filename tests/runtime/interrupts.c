/* Makes SysTick pending as each kernel begins and inside `fill`, and prints for each call: its status, how
 * often the handler ran as the kernel began, inside `fill` and as the kernel ended, and PRIMASK afterwards. */
#include "maskc_console.h"
#include "maskc_insecure_test_rng.h"
#include "toy.h"

#define ICSR (*(volatile uint32_t *)0xe000ed04u)
#define VTOR (*(volatile uint32_t *)0xe000ed08u)
#define SHPR3 (*(volatile uint32_t *)0xe000ed20u)
#define ICSR_PENDSTSET (1u << 26)
#define SYSTICK_PRIORITY 0x80u
#define BARRIER() __asm__ volatile("dsb\n\tisb" ::: "memory")

static volatile int ticks;
static int at_start, in_fill, at_end, fill_fails;

static void tick(void)
{
    ticks++;
}

static void regain_privilege(void)
{
    __asm__ volatile("msr control, %0" ::"r"(0) : "memory");
}

static void (*const vectors[16])(void) __attribute__((aligned(512))) = {[11] = regain_privilege, [15] = tick};

static int interrupt_comes(void)
{
    int before = ticks;
    ICSR = ICSR_PENDSTSET;
    BARRIER();
    return ticks != before;
}

static int raising_fill(void *context, uint32_t *words, size_t count)
{
    (void)context;
    in_fill = interrupt_comes();
    return fill_fails || maskc_insecure_test_rng.fill(maskc_insecure_test_rng.context, words, count);
}

int __real_toy_u32x2_kernel_refresh(uint32_t *shared, const maskc_rng *rng);

int __wrap_toy_u32x2_kernel_refresh(uint32_t *shared, const maskc_rng *rng)
{
    int status;
    at_start = interrupt_comes();
    status = __real_toy_u32x2_kernel_refresh(shared, rng);
    at_end = interrupt_comes();
    return status;
}

uint32_t maskc_interrupts_off(void)
{
    uint32_t before;
    __asm__ volatile("mrs %0, basepri\n\tmsr basepri, %1" : "=&r"(before) : "r"(SYSTICK_PRIORITY) : "memory");
    return before;
}

void maskc_interrupts_restore(uint32_t before)
{
    __asm__ volatile("msr basepri, %0" ::"r"(before) : "memory");
}

static void report(int status)
{
    uint32_t primask, basepri;
    __asm__ volatile("mrs %0, primask\n\tmrs %1, basepri" : "=r"(primask), "=r"(basepri));
    maskc_console_put((char)('0' + status));
    maskc_console_put((char)('0' + at_start));
    maskc_console_put((char)('0' + in_fill));
    maskc_console_put((char)('0' + at_end));
    maskc_console_put((char)('0' + primask + basepri));
    maskc_console_put('\n');
    at_start = in_fill = at_end = 0;
}

int main(void)
{
    static const maskc_rng rng = {raising_fill, NULL};
    static toy_cipher_key_t key = {{{1, 2}, {3, 4}}};
    VTOR = (uint32_t)(uintptr_t)vectors;
    SHPR3 = SYSTICK_PRIORITY << 24;

#ifdef UNPRIVILEGED
    uint8_t block[8] = {1};
    __asm__ volatile("msr control, %0\n\tisb" ::"r"(1) : "memory");
    int refreshed = toy_cipher_key_refresh(&key, &rng), encrypted = toy_cipher(block, &key, block, &rng);
    __asm__ volatile("svc 0" ::: "memory");
    report(refreshed);
    report(encrypted);
    return block[0] != 0 || key.shares[0][0] != 1;
#else
    report(toy_cipher_key_refresh(&key, &rng));
    fill_fails = 1;
    report(toy_cipher_key_refresh(&key, &rng));
    fill_fails = 0;
    __asm__ volatile("cpsid i" ::: "memory");
    report(toy_cipher_key_refresh(&key, &rng));
    return 0;
#endif
}
