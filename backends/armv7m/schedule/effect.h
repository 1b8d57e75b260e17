/* What the annealer and the allocator both know: which values may meet, what an encoding feeds, and its cost. */
#ifndef MASKC_EFFECT_H
#define MASKC_EFFECT_H

#include <stdint.h>

/* These match feeds.py. The first three are in registers. */
enum { RESULT, OPERAND_A, OPERAND_B, SLOTS, SHIFTED = SLOTS, OLD, FED_SLOTS };
enum { COMPUTES, LOADS, STORES };
enum { NONE = 0 };            /* value 0 is anything public */
enum { MOST_REGISTERS = 14 }; /* room in the arrays; each problem says which of them it may use */

/* From costs.py. All but `wide` are in cycles, or for size in halfwords. */
typedef struct {
    int32_t alu, load, store, load_overlap, store_overlap, address_stall;
    int32_t wide; /* more for a 32-bit encoding, in the allocator's units */
} Costs;

/* Of a load or a store. It `waits` if the instruction before it makes its address. */
static inline int32_t access_cycles(const Costs *c, int is_load, int follows_load, int waits)
{
    int32_t alone = is_load ? c->load : c->store;
    if (!follows_load)
        return alone + waits * c->address_stall;
    return alone - !waits * (is_load ? c->load_overlap : c->store_overlap);
}

static inline int is_store_free_after_load(const Costs *c)
{
    return c->store_overlap >= c->store;
}

typedef struct {
    uint64_t meets[FED_SLOTS], stays[FED_SLOTS], empties; /* sets of cells */
    uint64_t unit, low, is_wide;                          /* `low` is a set of slots */
    uint64_t replaced;                                    /* the operand whose register the result must take, or 0 */
} Encoding;

typedef struct {
    uint32_t domains, span, cell;
    int32_t age;
    uint32_t mask;
    uint32_t cover; /* its number in `Covers`, or 0 */
} Exposure;

/* A bit matrix from covers.py, with `row` bytes a row: whether two covers may meet. */
typedef struct {
    uint32_t row;
    uint8_t meets[];
} Covers;

static inline int veils(const Exposure *x, const Exposure *other)
{
    return x->cell && !(other->span & ~x->cell)
           && (other->age < x->age || (other->age == x->age && other->cell == x->cell && other->mask != x->mask));
}

/* `Exposure.may_meet`, but for the groups. */
static inline int may_meet_without_group(const Covers *covers, const Exposure *x, const Exposure *y)
{
    return !x->span || !y->span || (x->domains & y->domains) || veils(x, y) || veils(y, x)
        || (x->cover && covers->meets[x->cover * covers->row + (y->cover >> 3)] >> (y->cover & 7) & 1);
}

#define EACH_BIT(bit, bits) \
    for (uint64_t rest_##bit = (bits), bit; rest_##bit && (bit = (uint64_t)__builtin_ctzll(rest_##bit), 1); \
         rest_##bit &= rest_##bit - 1)

#endif
