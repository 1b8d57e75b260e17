/* The operators of a control program that C does not have. One that fails sets *failed, and gives some word. */
#ifndef MASKC_WORDS_DEFINED
#define MASKC_WORDS_DEFINED
#ifdef __GNUC__
#define MASKC_IF_USED static inline __attribute__((unused))
#else
#define MASKC_IF_USED static inline
#endif

MASKC_IF_USED int64_t maskc_signed(uint32_t a) { return (int64_t)(a ^ 0x80000000u) - 0x80000000; }
MASKC_IF_USED uint32_t maskc_equal(uint32_t a, uint32_t b) { return a == b; }
MASKC_IF_USED uint32_t maskc_unequal(uint32_t a, uint32_t b) { return a != b; }
MASKC_IF_USED uint32_t maskc_below(uint32_t a, uint32_t b) { return a < b; }
MASKC_IF_USED uint32_t maskc_not_above(uint32_t a, uint32_t b) { return a <= b; }
MASKC_IF_USED uint32_t maskc_int_below(uint32_t a, uint32_t b) { return (a ^ 0x80000000u) < (b ^ 0x80000000u); }
MASKC_IF_USED uint32_t maskc_int_not_above(uint32_t a, uint32_t b) { return !maskc_int_below(b, a); }
MASKC_IF_USED uint32_t maskc_shift_left(uint32_t a, uint32_t b) { return b < 32 ? a << b : 0; }
MASKC_IF_USED uint32_t maskc_shift_right(uint32_t a, uint32_t b) { return b < 32 ? a >> b : 0; }
MASKC_IF_USED uint32_t maskc_rotate_right(uint32_t a, uint32_t b) { return a >> (b & 31) | a << ((0u - b) & 31); }

MASKC_IF_USED uint32_t maskc_int_shift_right(uint32_t a, uint32_t b)
{
    uint32_t sign = 0u - (a >> 31);
    return maskc_shift_right(a ^ sign, b) ^ sign;
}

MASKC_IF_USED uint32_t maskc_divide(int *failed, uint32_t a, uint32_t b)
{
    *failed |= b == 0;
    return b ? a / b : 0;
}

MASKC_IF_USED uint32_t maskc_fit(int *failed, int64_t exact)
{
    *failed |= exact < INT32_MIN || exact > INT32_MAX;
    return (uint32_t)exact;
}

MASKC_IF_USED uint32_t maskc_int_add(int *failed, uint32_t a, uint32_t b)
{
    return maskc_fit(failed, maskc_signed(a) + maskc_signed(b));
}

MASKC_IF_USED uint32_t maskc_int_subtract(int *failed, uint32_t a, uint32_t b)
{
    return maskc_fit(failed, maskc_signed(a) - maskc_signed(b));
}

MASKC_IF_USED uint32_t maskc_int_multiply(int *failed, uint32_t a, uint32_t b)
{
    return maskc_fit(failed, maskc_signed(a) * maskc_signed(b));
}

/* The address of `count` units from `start` on, of the `limit` at `base`. */
MASKC_IF_USED uintptr_t maskc_region(int *failed, uintptr_t base, uint32_t limit, uint32_t start, uint32_t count, uint32_t unit)
{
    *failed |= start > limit || count > limit - start;
    return base + (uintptr_t)start * unit;
}

/* It reads nothing once anything has failed. */
MASKC_IF_USED uint32_t maskc_load(const int *failed, uintptr_t address, uint32_t size)
{
    uint32_t word = 0;
    while (!*failed && size--)
        word = word << 8 | ((const unsigned char *)address)[size];
    return word;
}
#endif
