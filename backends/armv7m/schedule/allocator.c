/* A beam search for the registers, the encodings and the clearing instructions of ordered code.
 *
 * The three depend on each other: a 16-bit load needs a low register, a 32-bit one shows a latch what its
 * register held, and a clear may make a free register public on its way. allocation.py is the only caller.
 */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <stdlib.h>

#include "machine.h"

enum { MOST_CLEARS = 12, DETOURS = 6 }; /* before one op; ways to clear that are followed further */
enum { STALE_PRICE = CYCLE / 4, CONTENT_PRICE = 2, BEAM_DEPTH = 3 * CYCLE, LONGEST_TRIAL = 1000 };

typedef struct {
    uint32_t registers, width, overwrites, cell_count, store_clear;
    uint32_t encoding_count, clear_count, value_count, group_count, op_count;
    /* The registers that are not interchangeable. If there are any, each op has a price for each register. */
    uint32_t named;
    uint32_t plain, values[MOST_REGISTERS], ranges[MOST_REGISTERS]; /* on entry, as in a `Machine` */
} Header;

/* A way through the code so far. Its last actions are not in the history yet. */
typedef struct {
    int64_t cost, rank;
    uint64_t hash;
    int32_t history, trouble, count;
    Action actions[MOST_CLEARS + 2];
    Machine machine;
} Path;

typedef struct {
    int32_t before;
    Action action;
} Step;

/* The best few paths, in order of rank. */
typedef struct {
    Path **paths;
    int32_t count, width;
} Beam;

typedef struct {
    Rules rules;
    Machine start;
    uint32_t named;
    const uint32_t *prices; /* by register, for the op in hand; or NULL */
    size_t path_size;
    Beam now, next, detours[2];
    Step *steps;
    size_t step_count, step_room;
} Search;

static inline uint64_t mix(uint64_t x)
{
    x = (x ^ x >> 29) * 0xbf58476d1ce4e5b9u;
    return (x ^ x >> 32) * 0x94d049bb133111ebu;
}

/* Paths that differ only in which low or which high register holds a value get one hash. */
static void appraise(const Search *s, Path *p)
{
    const Rules *r = &s->rules;
    const Machine *m = &p->machine;
    p->hash = m->unit + 4 * m->is_op;
    p->rank = p->cost + STALE_PRICE * __builtin_popcount(r->all_registers & ~(m->live | m->public));
    for (uint64_t n = 0; n < MOST_REGISTERS; n++) {
        uint64_t content = m->ranges[n] ? (uint64_t)m->ranges[n] << 34 : (uint64_t)m->values[n] << 3;
        p->hash += mix(content + 1 + (LOW >> n & 1) + 2 * (m->plain >> n & 1) + ((s->named >> n & 1) * (n + 1) << 59));
    }
    for (uint64_t n = 0; n < r->cell_count; n++)
        for (int i = 0; i < m->cells[n].count; i++)
            p->hash += mix(mix(n + 1) + m->cells[n].values[i]), p->rank += CONTENT_PRICE;
}

static inline int is_hopeless(const Beam *b, int64_t rank)
{
    return b->count && (rank > b->paths[0]->rank + BEAM_DEPTH || (b->count == b->width && rank >= b->paths[b->count - 1]->rank));
}

/* The spare path past a beam's last is where the next offer is made. */
static inline Path *draft(const Search *s, Beam *b, const Path *from)
{
    return memcpy(b->paths[b->count], from, s->path_size);
}

static void offer(Beam *b)
{
    Path *p = b->paths[b->count];
    int32_t position = 0;
    if (b->count == b->width && p->rank >= b->paths[b->count - 1]->rank)
        return;
    while (position < b->count && b->paths[position]->hash != p->hash)
        position++;
    if (position < b->count && b->paths[position]->rank <= p->rank)
        return;
    if (position < b->count || b->count == b->width) {
        position -= position == b->count;
        b->paths[b->count] = b->paths[position];
    } else {
        b->count++;
    }
    for (; position && b->paths[position - 1]->rank > p->rank; position--)
        b->paths[position] = b->paths[position - 1];
    b->paths[position] = p;
}

/* One of each set of registers that hold the same and are all low or all high, and all the named ones. */
static inline uint32_t distinct(const Search *s, const Machine *m, uint32_t registers)
{
    uint32_t kept = 0;
    EACH_BIT(n, registers & ~s->named) {
        int is_new = 1;
        EACH_BIT(other, kept & (LOW >> n & 1 ? LOW : ~(uint32_t)LOW)) is_new &= m->values[other] != m->values[n];
        kept |= (uint32_t)is_new << n;
    }
    return kept | (registers & s->named);
}

/* Offers each way to carry out the op at once. Gives how few cells and registers stand in its way, or 0. */
static int32_t advance(Search *s, const Path *p, const ScheduledOp *op, uint64_t *in_the_way)
{
    const Rules *r = &s->rules;
    const Machine *m = &p->machine;
    uint32_t free = 0, targets = 1;
    int32_t trouble = INT32_MAX / 4;
    if (op->range[RESULT]) {
        free = (r->all_registers & ~m->live) | (op->reuses_operands ? dying_registers(m, op) : 0);
        targets = distinct(s, m, free);
    }
    for (uint32_t number = op->first_encoding; number < op->last_encoding; number++) {
        const Encoding *e = &r->encodings[number];
        if (!operands_fit(m, op, e))
            continue;
        uint64_t clash = operand_clashes(r, m, op, e);
        uint32_t fitting = e->replaced ? free & 1u << register_of(m, op->range[e->replaced]) : targets;
        EACH_BIT(target, e->low & 1u << RESULT ? fitting & LOW : fitting) {
            uint32_t extra = s->prices && op->range[RESULT] ? s->prices[target] : 0;
            if (extra == FORBIDDEN)
                continue;
            uint64_t cells = clash | (op->range[RESULT] ? clashes(r, m, e, OLD, m->values[target]) : 0);
            int32_t own = __builtin_popcountll(cells) + (op->range[RESULT] && is_in_the_way(r, m, op, e, (uint32_t)target));
            int64_t cost = p->cost + price(r, m, e, op->waits && m->is_op) + (LOW >> target & 1) * op->low_price + extra;
            trouble = own < trouble ? own : trouble;
            *in_the_way |= cells;
            if (own || is_hopeless(&s->next, cost))
                continue;
            Path *child = draft(s, &s->next, p);
            child->cost = cost;
            child->actions[child->count++] = (Action){0, (uint8_t)(number - op->first_encoding), {(uint8_t)target, 0}, 0, {0}};
            run_op(&child->machine, op, e, (uint32_t)target);
            appraise(s, child);
            offer(&s->next);
        }
    }
    return trouble;
}

static inline void take_clear(const Rules *r, Path *p, Action action)
{
    p->cost += price(r, &p->machine, &r->encodings[r->clears[action.choice].encoding], 0);
    p->actions[p->count++] = action;
    run_clear(r, &p->machine, &action);
}

/* Tries the op after one more clear. Keeps the paths that came closest, and tells whether any got through. */
static int clear_once(Search *s, const Path *p, const ScheduledOp *op, uint64_t in_the_way, Beam *closest)
{
    const Rules *r = &s->rules;
    const Machine *m = &p->machine;
    const uint32_t free = r->all_registers & ~m->live, public = r->all_registers & m->public;
    const uint32_t plain = r->all_registers & m->plain;
    int got_through = 0;
    for (uint32_t number = 0; number < r->clear_count; number++) {
        const Clear *clear = &r->clears[number];
        const Encoding *e = &r->encodings[clear->encoding];
        if (clear->reads_public && !plain)
            continue;
        uint32_t firsts = !clear->targets ? 1 : distinct(s, m, e->low ? free & LOW : free);
        if (!(e->empties & in_the_way) || clear->targets == 2)
            firsts &= !clear->targets ? 0 : plain ? ~public : free;
        EACH_BIT(first, firsts) EACH_BIT(second, clear->targets == 2 ? distinct(s, m, free & ~public & -2u << first) : 1) {
            Action action = {1, (uint8_t)number, {(uint8_t)first, (uint8_t)second}, (uint8_t)__builtin_ctz(plain | 1u << 31), {0}};
            if (!may_clear(r, m, &action))
                continue;
            Path *after = draft(s, closest, p);
            uint64_t cells = 0;
            take_clear(r, after, action);
            after->trouble = advance(s, after, op, &cells);
            got_through |= !after->trouble;
            if (!got_through) {
                appraise(s, after);
                after->rank += 64 * CYCLE * (2 * after->trouble + !(after->machine.plain & r->all_registers));
                offer(closest);
            }
        }
    }
    return got_through;
}

static void extend(Search *s, const Path *p, const ScheduledOp *op)
{
    Beam *from = &s->detours[0], *to = &s->detours[1];
    uint64_t cells = 0;
    if (!advance(s, p, op, &cells))
        return;
    from->count = 0;
    draft(s, from, p);
    from->count = 1;
    for (int depth = 0, got_through = 0; depth < MOST_CLEARS && !got_through; depth++) {
        to->count = 0;
        for (int32_t i = 0; i < from->count; i++)
            if (!is_hopeless(&s->next, from->paths[i]->cost + CYCLE))
                got_through |= clear_once(s, from->paths[i], op, cells, to);
        Beam *spent = from;
        from = to, to = spent;
    }
}

static int remember(Search *s, Path *p)
{
    if (s->step_count + (size_t)p->count > s->step_room) {
        Step *steps = realloc(s->steps, (s->step_room = 2 * s->step_room + 1024) * sizeof *steps);
        if (!steps)
            return 0;
        s->steps = steps;
    }
    for (int32_t i = 0; i < p->count; i++) {
        s->steps[s->step_count] = (Step){p->history, p->actions[i]};
        p->history = (int32_t)s->step_count++;
    }
    p->count = 0;
    return 1;
}

/* Leaves the paths through all the ops in `now`; none if an op cannot be cleared for. 0 if memory ran out. */
static int explore(Search *s, const Header *h, const ScheduledOp *ops, const uint32_t *prices)
{
    *s->now.paths[0] = (Path){.history = -1, .machine = s->start};
    s->now.count = 1;
    const int has_free_clear = h->cell_count && is_store_free_after_load(&s->rules.costs);
    for (const ScheduledOp *op = ops; op < ops + h->op_count && s->now.count; op++) {
        s->next.count = 0;
        s->prices = s->named ? prices + MOST_REGISTERS * (op - ops) : NULL;
        for (int32_t i = 0; i < s->now.count; i++) {
            Path *p = s->now.paths[i];
            /* Between a load and the ALU a store takes no time. `prune` drops it if nothing comes to need it. */
            if (has_free_clear && p->machine.unit == LOADS && s->rules.encodings[op->first_encoding].unit == COMPUTES) {
                take_clear(&s->rules, p, (Action){.is_clear = 1, .choice = (uint8_t)h->store_clear});
                p->cost -= HIDDEN_STORE;
            }
            extend(s, p, op);
        }
        Beam spent = s->now;
        s->now = s->next, s->next = spent;
        for (int32_t i = 0; i < s->now.count; i++)
            if (!remember(s, s->now.paths[i]))
                return 0;
    }
    return 1;
}

/* Whether all goes as well without the first action, until the machine is the same either way. */
static int is_idle(const Rules *r, const Machine *m, const ScheduledOp *op, const Action *action, const Action *end)
{
    Machine with, without;
    memcpy(&with, m, r->size), memcpy(&without, m, r->size);
    run_clear(r, &with, action);
    for (const Action *next = action + 1; next < end && next < action + LONGEST_TRIAL; op += !next++->is_clear) {
        if (!try_action(r, &without, op, next) || !try_action(r, &with, op, next))
            return 0;
        if (!memcmp(&with, &without, r->size))
            return 1;
    }
    return 0;
}

/* Drops the clears that nothing needs. Every action that is kept is checked once more, which takes `m` to the end. */
static size_t prune(const Rules *r, Machine *m, const ScheduledOp *op, Action *actions, size_t count)
{
    size_t kept = 0;
    for (const Action *action = actions; action < actions + count; action++) {
        if (action->is_clear && is_idle(r, m, op, action, actions + count))
            continue;
        if (!try_action(r, m, op, action))
            return 0;
        op += !action->is_clear;
        actions[kept++] = *action;
    }
    return kept;
}

/* The cells and the registers that are left to clear, the plain registers, then the actions. Empty if there is no way. */
static PyObject *answer(Search *s, const ScheduledOp *ops)
{
    size_t count = 0;
    if (!s->now.count)
        return PyBytes_FromStringAndSize("", 0);
    for (int32_t step = s->now.paths[0]->history; step >= 0; step = s->steps[step].before)
        count++;
    Action *all = calloc(count + 2, sizeof *all), *actions = all + 2;
    if (!all)
        return PyErr_NoMemory();
    size_t position = count;
    for (int32_t step = s->now.paths[0]->history; step >= 0; step = s->steps[step].before)
        actions[--position] = s->steps[step].action;
    Machine m = s->start;
    const int is_empty = !count;
    count = prune(&s->rules, &m, ops, actions, count);
    uint64_t left[2] = {0, (s->rules.all_registers & ~m.public) | (uint64_t)(s->rules.all_registers & m.plain) << 32};
    for (uint32_t number = 0; number < s->rules.cell_count; number++)
        left[0] |= (uint64_t)(m.cells[number].count != 0) << number;
    memcpy(all, left, sizeof left);
    PyObject *bytes = PyBytes_FromStringAndSize((const char *)all, count || is_empty ? (Py_ssize_t)((count + 2) * sizeof *all) : 0);
    free(all);
    return bytes;
}

static PyObject *allocate(PyObject *module, PyObject *problem)
{
    (void)module;
    const Header *h = (const Header *)PyBytes_AsString(problem);
    if (!h)
        return NULL;
    Search s = {.rules = {.encodings = (const Encoding *)(h + 1), .clear_count = h->clear_count}};
    Rules *r = &s.rules;
    r->clears = (const Clear *)(r->encodings + h->encoding_count);
    r->values = (const Value *)(r->clears + h->clear_count);
    r->groups = (const uint32_t *)(r->values + h->value_count);
    r->cell_count = h->cell_count, r->overwrites = h->overwrites, r->all_registers = h->registers;
    r->size = offsetof(Machine, cells) + h->cell_count * sizeof(Cell);
    s.path_size = offsetof(Path, machine) + r->size;
    const ScheduledOp *ops = (const ScheduledOp *)(r->groups + h->group_count);
    const uint32_t *prices = (const uint32_t *)(ops + h->op_count);
    const Costs *costs = (const Costs *)(prices + (h->named ? MOST_REGISTERS * h->op_count : 0));
    r->costs = *costs, r->covers = (const Covers *)(costs + 1);
    s.named = h->named;
    for (uint32_t n = 0; n < MOST_REGISTERS; n++) {
        set_register(&s.start, n, h->values[n], h->plain >> n & 1);
        s.start.ranges[n] = h->ranges[n], s.start.live |= (uint32_t)(h->ranges[n] != 0) << n;
    }

    Beam *beams[] = {&s.now, &s.next, &s.detours[0], &s.detours[1]};
    size_t room = 2 * (h->width + DETOURS + 2), used = 0;
    Path *paths = malloc(room * sizeof *paths), **pointers = malloc(room * sizeof *pointers);
    int is_done = 0;
    if (paths && pointers) {
        for (size_t i = 0; i < room; i++)
            pointers[i] = &paths[i];
        for (int i = 0; i < 4; used += (size_t)beams[i++]->width + 1)
            *beams[i] = (Beam){pointers + used, 0, i < 2 ? (int32_t)h->width : DETOURS};
        Py_BEGIN_ALLOW_THREADS
        is_done = explore(&s, h, ops, prices);
        Py_END_ALLOW_THREADS
    }
    PyObject *result = is_done ? answer(&s, ops) : PyErr_NoMemory();
    free(paths), free(pointers), free(s.steps);
    return result;
}

static PyMethodDef methods[] = {{"allocate", allocate, METH_O, "Solves one packed problem."}, {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_allocator", NULL, 0, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__allocator(void)
{
    return PyModuleDef_Init(&definition);
}
