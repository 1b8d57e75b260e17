/* Counts the clearing instructions of a timeline, by following what each instruction leaves behind: in the
 * latches, and in the registers that are free again.
 *
 * It is a quick imitation of clearing.py and registers.py, which alone decide what is really cleared. What is left
 * after each item is kept, so an edit is followed only until the machine is as it was before.
 */
#ifndef MASKC_RESIDUE_H
#define MASKC_RESIDUE_H

#include <string.h>

#include "timeline.h"

/* These match search.py. */
enum { TAP_A, TAP_B, TAP_RESULT, TAP_STORE, TAP_LOADED, TAP_STORED, TAP_LOAD_AT, TAP_STORE_AT, TAPS };
enum { LATCHES = 8, MOST_STALE = 14 };

enum { HOPE = 1 }; /* clears that the rest of a recount may still save */

typedef struct {
    uint16_t latches[LATCHES];
    uint16_t stale[MOST_STALE]; /* dead values in free registers, those that fewest others may follow first */
    int16_t stale_count, clean; /* `clean` free registers are public; it is negative while there are too few */
} Residue;

typedef struct {
    int32_t item, clears;
    Residue after;
} Recount;

typedef struct {
    uint8_t *meets; /* a bit matrix: whether one value may follow another */
    size_t row;
    int32_t overwrites, tap_latches[TAPS];
    Residue *after; /* by item */
    Recount *recounts;
} Tracker;

static inline int veils(const Value *mask, const Value *other)
{
    return mask->cell && other->age < mask->age && !(other->span & ~mask->cell);
}

/* `Exposure.may_meet`. `pairs` are the values that share a group. */
static void find_meetings(Tracker *k, const Value *values, int32_t count, const int32_t *pairs, int32_t pair_count)
{
    for (int32_t a = 0; a < count; a++)
        for (int32_t b = 0; b < count; b++) {
            const Value *x = &values[a], *y = &values[b];
            int may = a == b || !x->span || !y->span || (x->domains & y->domains) || veils(x, y) || veils(y, x);
            k->meets[a * k->row + (b >> 3)] |= (uint8_t)(may << (b & 7));
        }
    for (const int32_t *pair = pairs; pair < pairs + 2 * pair_count; pair += 2)
        k->meets[pair[0] * k->row + (pair[1] >> 3)] |= (uint8_t)(1 << (pair[1] & 7));
}

static inline int may_meet(const Tracker *k, int32_t a, int32_t b)
{
    return k->meets[a * k->row + (b >> 3)] >> (b & 7) & 1;
}

#define EACH_LATCH(latch, bits) \
    for (int32_t rest_ = (bits), latch; rest_ && (latch = __builtin_ctz(rest_), 1); rest_ &= rest_ - 1)

static inline int clashes(const Tracker *k, const Residue *r, int tap, int32_t value)
{
    int clash = 0;
    EACH_LATCH(latch, k->tap_latches[tap]) clash |= !may_meet(k, value, r->latches[latch]);
    return clash;
}

static inline void feed(const Tracker *k, Residue *r, int tap, int32_t value)
{
    EACH_LATCH(latch, k->tap_latches[tap]) r->latches[latch] = (uint16_t)value;
}

static inline void feed_store(const Tracker *k, Residue *r, int32_t value)
{
    feed(k, r, TAP_STORE, value);
    feed(k, r, TAP_STORE_AT, NONE);
    feed(k, r, TAP_STORED, value);
}

/* Whether the item must be cleared for. */
static inline int pass_latches(const Tracker *k, const Timeline *t, const Item *x, Residue *r)
{
    int32_t result = x->op.value[RESULT], a = x->op.value[OPERAND_A], b = x->op.value[OPERAND_B], clash;
    if (x->is_load) {
        int32_t address = x->op.form == LOOKUP ? b : NONE, word = x->op.form == LOOKUP ? b : result;
        clash = clashes(k, r, TAP_LOADED, word) || (address && clashes(k, r, TAP_LOAD_AT, address));
        feed(k, r, TAP_LOAD_AT, address);
        feed(k, r, TAP_LOADED, word);
    } else if (!result) {
        clash = clashes(k, r, TAP_STORE, b) | clashes(k, r, TAP_STORED, b);
        feed_store(k, r, b);
    } else {
        if (t->items[x->prev].is_load) /* a clearing store is free here */
            feed_store(k, r, NONE);
        int32_t first = x->swapped ? b : a, second = x->swapped ? a : b;
        clash = clashes(k, r, TAP_RESULT, result);
        if (!clash && (clashes(k, r, TAP_A, first) | clashes(k, r, TAP_B, second))) {
            clash = !x->op.commutes || (clashes(k, r, TAP_A, second) | clashes(k, r, TAP_B, first));
            if (!clash)
                second = first, first = x->swapped ? a : b;
        }
        if (a || clash)
            feed(k, r, TAP_A, first);
        feed(k, r, TAP_B, second);
        feed(k, r, TAP_RESULT, result);
    }
    return clash;
}

static inline void take_stale(Residue *r, int32_t position)
{
    for (r->stale_count--; position < r->stale_count; position++)
        r->stale[position] = r->stale[position + 1];
    r->stale[position] = NONE;
}

static inline int breadth(const Value *value)
{
    return (value->domains != 0) + ((value->domains & (value->domains - 1)) != 0);
}

/* Frees the register of a slot's value, if nothing reads it there again. */
static inline void leave(const Timeline *t, const Item *x, int slot, Residue *r)
{
    int32_t value = x->op.value[slot], next = x->event_next[slot];
    if (!has_event(x, slot) || (next && IS_READ(next)))
        return;
    if (r->clean < 0 || !t->values[value].span) {
        r->clean++;
        return;
    }
    int32_t position = r->stale_count++, own = breadth(&t->values[value]);
    for (; position && breadth(&t->values[r->stale[position - 1]]) > own; position--)
        r->stale[position] = r->stale[position - 1];
    r->stale[position] = (uint16_t)value;
}

/* Whether the item must be cleared for, given whether its latches ask for that. */
static inline int pass_registers(const Tracker *k, const Timeline *t, const Item *x, Residue *r, int cleared)
{
    int32_t result = x->op.value[RESULT], position = 0;
    if (!x->op.needs_spare)
        leave(t, x, OPERAND_A, r), leave(t, x, OPERAND_B, r);
    if (!result)
        return cleared;
    while (position < r->stale_count && !may_meet(k, result, r->stale[position]))
        position++;
    if (position == r->stale_count && r->clean <= 0) {
        cleared = 1;
        if (r->stale_count)
            take_stale(r, 0);
        else
            r->clean--;
    } else {
        if (position < r->stale_count)
            take_stale(r, position);
        else
            r->clean--;
        for (position = 0; cleared && position < r->stale_count; position++)
            if (r->stale[position] != x->op.value[OPERAND_A] && r->stale[position] != x->op.value[OPERAND_B]) {
                take_stale(r, position); /* the clearing instruction cleans a register on the way */
                r->clean++;
                break;
            }
    }
    if (x->op.needs_spare)
        leave(t, x, OPERAND_A, r), leave(t, x, OPERAND_B, r);
    leave(t, x, RESULT, r);
    return cleared;
}

/* The earliest touched item after `key`. */
static inline int32_t next_touched(Timeline *t, int32_t key)
{
    int32_t first = TAIL, kept = 0;
    for (int32_t i = 0; i < t->touched_count; i++) {
        const Item *x = &t->items[t->touched[i]];
        if (x->linked && x->key > key) {
            first = x->key < t->items[first].key ? t->touched[i] : first;
            t->touched[kept++] = t->touched[i];
        }
    }
    t->touched_count = kept;
    return first;
}

/* Brings the clears up to date after an edit, unless that adds more than `spare` cycles. */
static int recount(Tracker *k, Timeline *t, int32_t spare)
{
    int32_t added = 0, count = 0;
    if (spare < -HOPE)
        return 0;
    for (int32_t item = next_touched(t, 0); item != TAIL;) {
        Residue r = k->after[t->items[item].prev];
        for (; item != TAIL; item = t->items[item].next) {
            const Item *x = &t->items[item];
            int32_t clears = pass_latches(k, t, x, &r);
            clears = k->overwrites ? pass_registers(k, t, x, &r, clears) : clears;
            if ((added += clears - x->clears) > spare + HOPE)
                return 0;
            k->recounts[count++] = (Recount){item, clears, r};
            if (!memcmp(&r, &k->after[item], sizeof r) && !x->is_new)
                break;
        }
        item = item == TAIL ? TAIL : next_touched(t, t->items[item].key);
    }
    if (added > spare)
        return 0;
    t->cycles += added;
    for (const Recount *c = k->recounts; c < k->recounts + count; c++) {
        k->after[c->item] = c->after;
        t->items[c->item].clears = c->clears, t->items[c->item].is_new = 0;
    }
    return 1;
}

static void count_all(Tracker *k, Timeline *t, const int32_t *tap_latches, int32_t overwrites)
{
    memcpy(k->tap_latches, tap_latches, sizeof k->tap_latches);
    k->overwrites = overwrites;
    k->after[HEAD].clean = (int16_t)t->registers;
    touch(t, t->items[HEAD].next);
    recount(k, t, INT32_MAX / 2);
    commit(t);
}

#endif
