/* The control code. It reads no share, and writes one only to blank it. */
#ifndef MASKC_GATE_DEFINED
#define MASKC_GATE_DEFINED
struct maskc_gate {
    const struct maskc_rng *(*enter)(struct maskc_gate *, uint32_t sources);
    void (*leave)(struct maskc_gate *);
};
#endif

typedef void (*maskc_address)(void); /* of any kernel */
typedef int (*maskc_refresh)(uint32_t *, const struct maskc_rng *);
typedef char maskc_address_fits[sizeof(maskc_address) <= 8 ? 1 : -1];

#define MASKC_END_IF(condition, error) do { if (condition) { status = (error); goto end; } } while (0)
#define MASKC_TRY(call) do { if ((status = (call)) != 0) goto end; } while (0)

/* All are volatile: neither dropped nor made a call of a library that the firmware may not have. */
MASKC_IF_USED void maskc_store(uintptr_t address, uint32_t size, uint32_t word)
{
    for (; size--; word >>= 8)
        *(volatile unsigned char *)address++ = (unsigned char)word;
}

MASKC_IF_USED void maskc_zero(uintptr_t address, uint32_t size)
{
    maskc_store(address, size, 0);
}

MASKC_IF_USED void maskc_blank(uintptr_t address, uint32_t size)
{
    MASKC_WIPE(address, size / 4);
}

MASKC_IF_USED void maskc_move(uintptr_t to, uintptr_t from, uint32_t size)
{
    if (to - from >= size)
        while (size--)
            *(volatile unsigned char *)to++ = *(const unsigned char *)from++;
    else if (to != from)
        while (size--)
            ((volatile unsigned char *)to)[size] = ((const unsigned char *)from)[size];
}

/* By bytes, since a context is aligned to a word only. */
MASKC_IF_USED void maskc_link(uintptr_t place, maskc_address kernel)
{
    maskc_move(place, (uintptr_t)&kernel, sizeof kernel);
}

MASKC_IF_USED maskc_address maskc_linked(uintptr_t place)
{
    maskc_address kernel = 0;
    maskc_move((uintptr_t)&kernel, place, sizeof kernel);
    return kernel;
}

/* Comes before `reader` reads a cell. `words` are its last reader and, if `every` is given, its count of reads. */
MASKC_IF_USED int maskc_read(struct maskc_gate *gate, uintptr_t shares, uintptr_t words, uint32_t reader,
                             maskc_address refresh, uint32_t sources, uintptr_t every)
{
    uint32_t last = MASKC_WORD(words), reads = every ? MASKC_WORD(words + 4) : 0;
    if ((last != MASKC_FRESH && last != reader) || (every && MASKC_WORD(every) - 1u < reads)) {
        volatile maskc_refresh kernel = (maskc_refresh)refresh;
        const struct maskc_rng *rng;
        int status;
        if (!refresh)
            return MASKC_UNLINKED;
        if (!(rng = gate->enter(gate, sources)))
            return MASKC_UNPRIVILEGED;
        status = kernel((uint32_t *)shares, rng);
        gate->leave(gate);
        if (status)
            return status;
        reads = 0;
    }
    MASKC_WORD(words) = reader;
    if (every)
        MASKC_WORD(words + 4) = reads + 1;
    return 0;
}
