/* The registers and latches as the allocator follows them, exactly: it alone decides what is cleared.
 *
 * A value is the number of its exposure, so values that may meet the same others are one.
 */
#ifndef MASKC_MACHINE_H
#define MASKC_MACHINE_H

#include <stddef.h>
#include <string.h>

#include "effect.h"

enum { LOW = 0xff, MOST_CELLS = 64 };
/* A cell is cleared before it could hold more, which also keeps the events of a proof linear. */
enum { MOST_VALUES = 7, MOST_FEEDS = 64 };
/* Prices. A store that is free has one, since the pessimistic timing charges it. */
enum { CYCLE = 96, HIDDEN_STORE = 24 };
#define FORBIDDEN UINT32_MAX

/* These four match allocation.py. */
typedef struct {
    Exposure exposure;
    uint32_t first_group, last_group; /* in the sorted list of all groups, the last one left out */
} Value;

typedef struct {
    uint32_t value[SHIFTED + 1], range[SLOTS]; /* the number of each live range; 0 for none */
    uint32_t dying, reuses_operands;           /* the slots whose live ranges end here */
    uint32_t waits;                            /* its address is the result of the op before it */
    uint32_t first_encoding, last_encoding, low_price, is_plain;
} ScheduledOp;

typedef struct {
    uint32_t encoding, targets, reads_public;
} Clear;

typedef struct {
    uint8_t is_clear, choice; /* the number of the clear, or of the op's encoding */
    uint8_t target[2], public, unused[3];
} Action;

typedef struct {
    const Value *values;
    const uint32_t *groups;
    const Covers *covers;
    const Encoding *encodings;
    const Clear *clears;
    uint32_t clear_count, cell_count, overwrites, all_registers;
    Costs costs;
    size_t size; /* of a `Machine`, with the cells that are in use */
} Rules;

typedef struct {
    uint16_t count, feeds;
    uint32_t values[MOST_VALUES];
} Cell;

typedef struct {
    uint32_t values[MOST_REGISTERS], ranges[MOST_REGISTERS];
    uint32_t live, public;  /* sets of registers */
    uint32_t plain;         /* the public ones that hold no data, not even a share that is laid open */
    uint32_t unit, is_op; /* of the last instruction */
    Cell cells[MOST_CELLS];
} Machine;

static inline int may_meet(const Rules *r, uint32_t a, uint32_t b)
{
    const Value *x = &r->values[a], *y = &r->values[b];
    if (a == b || may_meet_without_group(r->covers, &x->exposure, &y->exposure))
        return 1;
    for (uint32_t i = x->first_group, j = y->first_group; i < x->last_group && j < y->last_group;) {
        if (r->groups[i] == r->groups[j])
            return 1;
        r->groups[i] < r->groups[j] ? i++ : j++;
    }
    return 0;
}

/* The cells that must be emptied before the encoding may feed them this value. */
static inline uint64_t clashes(const Rules *r, const Machine *m, const Encoding *e, int slot, uint32_t value)
{
    uint64_t found = 0;
    EACH_BIT(number, value ? e->meets[slot] : 0) {
        const Cell *cell = &m->cells[number];
        int clash = (e->stays[slot] & ~e->empties) >> number & 1
            && (cell->count > MOST_VALUES - 2 || cell->feeds >= MOST_FEEDS);
        for (int i = 0; i < cell->count && !clash; i++)
            clash = !may_meet(r, value, cell->values[i]);
        found |= (uint64_t)clash << number;
    }
    return found;
}

static inline void feed(Machine *m, uint64_t cells, uint32_t value)
{
    EACH_BIT(number, value ? cells : 0) {
        Cell *cell = &m->cells[number];
        int position = 0;
        while (position < cell->count && cell->values[position] != value)
            position++;
        cell->values[position] = value;
        cell->count += position == cell->count;
        cell->feeds++;
    }
}

static inline void empty(Machine *m, uint64_t cells)
{
    EACH_BIT(number, cells) m->cells[number] = (Cell){0};
}

static inline uint32_t register_of(const Machine *m, uint32_t range)
{
    uint32_t number = 0;
    while (m->ranges[number] != range)
        number++;
    return number;
}

static inline uint32_t dying_registers(const Machine *m, const ScheduledOp *op)
{
    uint32_t found = 0;
    EACH_BIT(slot, op->dying) found |= 1u << register_of(m, op->range[slot]);
    return found;
}

static inline int operands_fit(const Machine *m, const ScheduledOp *op, const Encoding *e)
{
    EACH_BIT(slot, e->low & ~(1u << RESULT))
        if (op->range[slot] && !(LOW >> register_of(m, op->range[slot]) & 1))
            return 0;
    return 1;
}

static inline uint64_t
operand_clashes(const Rules *r, const Machine *m, const ScheduledOp *op, const Encoding *e)
{
    uint64_t found = 0;
    for (int slot = 0; slot < OLD; slot++)
        found |= clashes(r, m, e, slot, op->value[slot]);
    return found;
}

/* Whether the register must be made public before the op may write it. */
static inline int
is_in_the_way(const Rules *r, const Machine *m, const ScheduledOp *op, const Encoding *e, uint32_t target)
{
    uint32_t old = m->values[target];
    if (r->overwrites && !may_meet(r, old, op->value[RESULT]))
        return 1;
    for (int slot = 0; slot < OLD && e->meets[OLD] && !(m->live >> target & 1); slot++)
        if (e->meets[OLD] & e->meets[slot] && !may_meet(r, old, op->value[slot]))
            return 1;
    return 0;
}

static inline int32_t price(const Rules *r, const Machine *m, const Encoding *e, int waits)
{
    const Costs *c = &r->costs;
    int32_t cycles = e->unit == COMPUTES ? c->alu : access_cycles(c, e->unit == LOADS, m->unit == LOADS, waits);
    return c->wide * (int32_t)e->is_wide + (e->unit == STORES && !cycles ? HIDDEN_STORE : CYCLE * cycles);
}

static inline void set_register(Machine *m, uint32_t number, uint32_t value, uint32_t is_plain)
{
    m->values[number] = value;
    m->plain = (m->plain & ~(1u << number)) | is_plain << number;
    m->public = (m->public & ~(1u << number)) | (uint32_t)!value << number;
}

/* Neither of these two checks anything. */
static inline void run_op(Machine *m, const ScheduledOp *op, const Encoding *e, uint32_t target)
{
    empty(m, e->empties);
    for (int slot = 0; slot < OLD; slot++)
        feed(m, e->stays[slot], op->value[slot]);
    EACH_BIT(number, dying_registers(m, op)) m->ranges[number] = 0, m->live &= ~(1u << number);
    if (op->range[RESULT]) {
        feed(m, e->stays[OLD], m->values[target]);
        set_register(m, target, op->value[RESULT], op->is_plain);
        m->ranges[target] = op->range[RESULT], m->live |= 1u << target;
    }
    m->unit = (uint32_t)e->unit, m->is_op = 1;
}

static inline void run_clear(const Rules *r, Machine *m, const Action *action)
{
    const Clear *clear = &r->clears[action->choice];
    const Encoding *e = &r->encodings[clear->encoding];
    empty(m, e->empties);
    for (uint32_t i = 0; i < clear->targets; i++) {
        feed(m, e->stays[OLD], m->values[action->target[i]]);
        set_register(m, action->target[i], NONE, 1);
    }
    m->unit = (uint32_t)e->unit, m->is_op = 0;
}

static inline int may_clear(const Rules *r, const Machine *m, const Action *action)
{
    const Clear *clear = &r->clears[action->choice];
    const Encoding *e = &r->encodings[clear->encoding];
    const uint32_t first = m->values[action->target[0]], second = m->values[action->target[1]];
    if (clear->reads_public && !(m->plain >> action->public & 1))
        return 0;
    if (clear->targets == 2 && e->meets[OLD] && (first || second))
        return 0;
    return !clear->targets || !clashes(r, m, e, OLD, first);
}

/* Carries out the action, unless two values would meet that must not. */
static inline int try_action(const Rules *r, Machine *m, const ScheduledOp *op, const Action *action)
{
    if (action->is_clear) {
        if (!may_clear(r, m, action))
            return 0;
        run_clear(r, m, action);
        return 1;
    }
    const Encoding *e = &r->encodings[op->first_encoding + action->choice];
    uint32_t target = action->target[0];
    if (operand_clashes(r, m, op, e)
        || (op->range[RESULT] && (is_in_the_way(r, m, op, e, target) || clashes(r, m, e, OLD, m->values[target]))))
        return 0;
    run_op(m, op, e, target);
    return 1;
}

#endif
