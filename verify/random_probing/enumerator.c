/* Walks through every set of at most `most` variables of a gadget, and counts the wire sets by how they fail.
 *
 * A value is a row: a bit set over the monomials of the gadget. The first columns are the randoms that are only
 * ever added. A set's rows are eliminated on those as the set grows, and what is left, its kernel, decides alone
 * which input shares the set needs. A kernel that the simple rules here do not settle goes to the caller's `judge`.
 *
 * A case is a choice of rows that are seen besides the set. Under each, a set has flags: the inputs of which it
 * needs too many shares. Its class has bit f set if some case gives it the flags f. counting.py is the only caller.
 */
#define PY_SSIZE_T_CLEAN
#define Py_LIMITED_API 0x030B0000
#include <Python.h>

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef uint64_t Word;

enum { CLASSES = 16, STEPS_BETWEEN_TICKS = 1 << 18 };

typedef struct {
    Word shares, allowed, flag;
} Input;

/* One case, under the set that has been chosen so far. */
typedef struct {
    Word *rows;   /* by variable, without the pivots found so far */
    Word *own;    /* room for those, for when they differ from the smaller set's */
    Word shares;  /* that occur in the kernel */
    int rank;     /* the kernel is this many rows of the case's stack */
    unsigned flags;
} State;

typedef struct {
    int width, added_width; /* words in a row, and those of them that hold added randoms */
    int variables, most, cases, seen, input_count, inner_count, is_canonical;
    const Word *column_shares, *column_randoms;
    const Word *inner;        /* for each other random: its bare column, then all its columns, as rows */
    const Word *hits, *tails; /* by variable: ways to take some of its wires, or any of the later ones */
    const Input *inputs;
    PyObject *judge, *known, *tick;

    unsigned all_flags;
    long steps;
    State *states;
    Word *stacks, *scratch, *part, *row_randoms, *ways, *counts;
    int *chosen, *smallest, smallest_size[CLASSES];
} Walk;

static inline size_t times(int a, int b)
{
    return (size_t)a * (size_t)b;
}

static inline int lowest(const Word *row, int width)
{
    for (int i = 0; i < width; i++)
        if (row[i])
            return 64 * i + __builtin_ctzll(row[i]);
    return -1;
}

static inline bool has(const Word *row, int column)
{
    return row[column / 64] >> column % 64 & 1;
}

static inline void add(Word *row, const Word *other, int width)
{
    for (int i = 0; i < width; i++)
        row[i] ^= other[i];
}

/* The union of what a table holds for the columns of a kernel row. */
static inline Word gather(const Walk *w, const Word *by_column, const Word *row)
{
    Word all = 0;
    for (int i = w->added_width; i < w->width; i++)
        for (Word rest = row[i]; rest; rest &= rest - 1)
            all |= by_column[64 * i + __builtin_ctzll(rest)];
    return all;
}

static inline unsigned flags_of(const Walk *w, Word shares)
{
    unsigned flags = 0;
    for (const Input *input = w->inputs; input < w->inputs + w->input_count; input++) {
        Word excess = shares & input->shares;
        for (Word i = 0; i < input->allowed; i++)
            excess &= excess - 1;
        flags |= excess ? (unsigned)input->flag : 0;
    }
    return flags;
}

/* The indices of the chosen variables. */
static PyObject *as_tuple(const int *chosen, int size)
{
    PyObject *tuple = PyTuple_New(size);
    for (int i = 0; tuple && i < size; i++) {
        PyObject *number = PyLong_FromLong(chosen[i]);
        if (!number || PyTuple_SetItem(tuple, i, number))
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* Clears a column from all rows but one, which it moves to `place`. False if no row from `place` on has it. */
static bool isolate(Word *rows, int count, int width, int column, int place)
{
    int found = place;
    while (found < count && !has(rows + times(found, width), column))
        found++;
    if (found == count)
        return false;
    Word *pivot = rows + times(place, width);
    if (found != place)
        add(pivot, rows + times(found, width), width);
    for (int i = 0; i < count; i++)
        if (i != place && has(rows + times(i, width), column))
            add(rows + times(i, width), pivot, width);
    return true;
}

static void unite(Word *present, const Word *rows, int count, int width)
{
    memset(present, 0, sizeof(Word) * (size_t)width);
    for (int row = 0; row < count; row++)
        for (int i = 0; i < width; i++)
            present[i] |= rows[times(row, width) + (size_t)i];
}

/* The column of a random that these rows only add, or -1. Notes whether they hold any random at all. */
static int find_mask(const Walk *w, const Word *present, bool *is_random)
{
    *is_random = false;
    for (int random = 0; random < w->inner_count; random++) {
        const Word *bare = w->inner + times(2 * random, w->width), *terms = bare + w->width;
        Word alone = 0, mixed = 0;
        for (int i = w->added_width; i < w->width; i++) {
            alone |= present[i] & bare[i];
            mixed |= present[i] & terms[i] & ~bare[i];
        }
        if (alone && !mixed)
            return lowest(bare, w->width);
        *is_random |= mixed != 0;
    }
    return -1;
}

/* Adds the shares that the judge finds for some rows, asking it once for any rows. False on an exception. */
static bool ask(Walk *w, const Word *rows, int count, int which, int size, Word *shares)
{
    PyObject *key = PyBytes_FromStringAndSize((const char *)rows, (Py_ssize_t)(sizeof(Word) * times(count, w->width)));
    if (!key)
        return false;
    PyObject *answer = Py_XNewRef(PyDict_GetItem(w->known, key));
    if (!answer) {
        answer = PyObject_CallFunction(w->judge, "OiN", key, which, as_tuple(w->chosen, size));
        if (answer && PyDict_SetItem(w->known, key, answer))
            Py_CLEAR(answer);
    }
    Py_DECREF(key);
    if (!answer)
        return false;
    *shares |= PyLong_AsUnsignedLongLongMask(answer);
    Py_DECREF(answer);
    return true;
}

/* The shares that these rows need. Parts that have no random in common are independent, and are judged apart. */
static bool judge_parts(Walk *w, Word *rows, int count, const Word *present, int which, int size, Word *shares)
{
    int rank = 0; /* the reduced echelon form names a space, whichever rows span it */
    for (int i = w->added_width; i < w->width; i++)
        for (Word rest = present[i]; rest && rank < count; rest &= rest - 1)
            rank += isolate(rows, count, w->width, 64 * i + __builtin_ctzll(rest), rank);
    if (!w->is_canonical)
        return ask(w, rows, rank, which, size, shares);

    Word *randoms = w->row_randoms;
    for (int i = 0; i < rank; i++)
        if (!(randoms[i] = gather(w, w->column_randoms, rows + times(i, w->width))))
            *shares |= gather(w, w->column_shares, rows + times(i, w->width));
    for (int first = 0; first < rank; first++) {
        Word joined = randoms[first];
        for (Word before = 0; joined != before;) {
            before = joined;
            for (int i = first; i < rank; i++)
                joined |= randoms[i] & joined ? randoms[i] : 0;
        }
        int taken = 0;
        for (int i = first; i < rank; i++)
            if (randoms[i] & joined) {
                memcpy(w->part + times(taken++, w->width), rows + times(i, w->width), sizeof(Word) * (size_t)w->width);
                randoms[i] = 0;
            }
        if (taken && !ask(w, w->part, taken, which, size, shares))
            return false;
    }
    return true;
}

static inline Word *stack_of(const Walk *w, int which)
{
    return w->stacks + times(which, w->seen + w->most) * (size_t)w->width;
}

/* Brings a state's flags up to date with its kernel. They only ever grow with the set. */
static bool settle(Walk *w, State *state, int which, int size)
{
    if (!(flags_of(w, state->shares) & ~state->flags))
        return true;
    int count = state->rank, column;
    Word *present = w->scratch, *rows = present + w->width;
    memcpy(rows, stack_of(w, which), sizeof(Word) * times(count, w->width));
    bool is_random;
    while (unite(present, rows, count, w->width), (column = find_mask(w, present, &is_random)) >= 0) {
        isolate(rows, count, w->width, column, 0); /* that row is uniform, and independent of the others */
        rows += w->width;
        count--;
    }
    Word shares = gather(w, w->column_shares, present);
    if ((flags_of(w, shares) & ~state->flags) && (is_random || !w->is_canonical)) {
        shares = 0;
        if (!judge_parts(w, rows, count, present, which, size, &shares))
            return false;
    }
    state->flags |= flags_of(w, shares);
    return true;
}

/* Adds row `index` to what a case sees. Rows up to `end` are kept reduced. True if the kernel has grown. */
static inline bool observe(const Walk *w, State *state, int which, int index, int end)
{
    const int width = w->width;
    const Word *row = state->rows + times(index, width);
    int pivot = lowest(row, w->added_width);
    if (pivot < 0) {
        memcpy(stack_of(w, which) + times(state->rank++, width), row, sizeof(Word) * (size_t)width);
        state->shares |= gather(w, w->column_shares, row);
        return true;
    }
    for (int later = index + 1; later < end; later++) {
        const Word *old = state->rows + times(later, width), mask = has(old, pivot) ? ~(Word)0 : 0;
        for (int i = 0; i < width; i++)
            state->own[times(later, width) + (size_t)i] = old[i] ^ (row[i] & mask);
    }
    state->rows = state->own;
    return false;
}

/* `sum` gains the product of two polynomials, of which `a` has no term below `least`. */
static inline void add_product(const Walk *w, Word *sum, const Word *a, const Word *b, int least)
{
    for (int i = least; i <= w->most; i++)
        for (int j = 0; i + j <= w->most; j++)
            sum[i + j] += a[i] * b[j];
}

/* Counts the chosen set, which has `size` variables, and the sets that extend it by variables from `next` on. */
static bool visit(Walk *w, int size, int next)
{
    if (++w->steps % STEPS_BETWEEN_TICKS == 0) {
        PyObject *nothing = PyObject_CallFunction(w->tick, "(N)", as_tuple(w->chosen, size));
        if (!nothing)
            return false;
        Py_DECREF(nothing);
    }
    const int terms = w->most + 1;
    State *states = w->states + times(size, w->cases), *larger = states + w->cases;
    unsigned class = 0;
    for (int which = 0; which < w->cases; which++)
        class |= 1u << states[which].flags;
    if (size < w->smallest_size[class]) {
        w->smallest_size[class] = size;
        memcpy(w->smallest + times((int)class, terms), w->chosen, sizeof(int) * (size_t)size);
    }
    Word *ways = w->ways + times(size, terms), *counts = w->counts + times((int)class, terms);
    if (class == 1u << w->all_flags) { /* it cannot get worse */
        add_product(w, counts, ways, w->tails + times(next, terms), size);
        return true;
    }
    for (int i = size; i < terms; i++)
        counts[i] += ways[i];
    if (size == w->most)
        return true;

    const int end = size + 1 < w->most ? w->seen + w->variables : 0;
    for (int variable = next; variable < w->variables; variable++) {
        w->chosen[size] = variable;
        for (int which = 0; which < w->cases; which++) {
            State *state = larger + which;
            Word *own = state->own;
            *state = states[which];
            state->own = own;
            if (state->flags != w->all_flags && observe(w, state, which, w->seen + variable, end)
                && !settle(w, state, which, size + 1))
                return false;
        }
        for (int i = size; i < terms; i++)
            ways[terms + i] = 0;
        add_product(w, ways + terms, ways, w->hits + times(variable, terms), size);
        if (!visit(w, size + 1, variable + 1))
            return false;
    }
    return true;
}

/* `given` holds the rows that each case sees, and `room` has a table of rows for every state. */
static PyObject *run(Walk *w, const Word *rows, const Word *given, Word *room)
{
    const int terms = w->most + 1, height = w->seen + w->variables;
    for (int i = 0; i < w->input_count; i++)
        w->all_flags |= (unsigned)w->inputs[i].flag;
    for (int class = 0; class < CLASSES; class++)
        w->smallest_size[class] = terms;
    for (size_t i = 0; i < times(terms, w->cases); i++)
        w->states[i].own = room + i * times(height, w->width);
    for (int which = 0; which < w->cases; which++) {
        State *state = w->states + which;
        size_t seen_words = times(w->seen, w->width);
        state->rows = state->own;
        memcpy(state->own, given + (size_t)which * seen_words, sizeof(Word) * seen_words);
        memcpy(state->own + seen_words, rows, sizeof(Word) * times(w->variables, w->width));
        for (int index = 0; index < w->seen; index++)
            observe(w, state, which, index, height);
        if (!settle(w, state, which, 0))
            return NULL;
    }
    w->ways[0] = 1;
    if (!visit(w, 0, 0))
        return NULL;

    PyObject *classes = PyDict_New();
    for (int class = 0; classes && class < CLASSES; class++) {
        if (w->smallest_size[class] == terms)
            continue;
        PyObject *key = PyLong_FromLong(class);
        PyObject *entry = Py_BuildValue("y#N", (char *)(w->counts + times(class, terms)),
                                        (Py_ssize_t)(sizeof(Word) * (size_t)terms),
                                        as_tuple(w->smallest + times(class, terms), w->smallest_size[class]));
        if (!key || !entry || PyDict_SetItem(classes, key, entry))
            Py_CLEAR(classes);
        Py_XDECREF(key);
        Py_XDECREF(entry);
    }
    return classes;
}

static PyObject *count(PyObject *module, PyObject *arguments)
{
    (void)module;
    Walk w = {0};
    const Word *rows, *given;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(arguments, "(iiiiiiiip)(y#y#y#y#y#y#y#y#)OO!O", &w.width, &w.added_width, &w.variables,
                          &w.most, &w.cases, &w.seen, &w.input_count, &w.inner_count, &w.is_canonical, &rows,
                          &length, &given, &length, &w.column_shares, &length, &w.column_randoms, &length,
                          &w.inner, &length, &w.hits, &length, &w.tails, &length, &w.inputs, &length,
                          &w.judge, &PyDict_Type, &w.known, &w.tick))
        return NULL;

    const int terms = w.most + 1, deepest = w.seen + w.most;
    const size_t row_bytes = sizeof(Word) * (size_t)w.width;
    Word *room = PyMem_Calloc(times(terms, w.cases) * (size_t)(w.seen + w.variables), row_bytes);
    w.states = PyMem_Calloc(times(terms, w.cases), sizeof(State));
    w.stacks = PyMem_Calloc(times(w.cases, deepest), row_bytes);
    w.scratch = PyMem_Calloc((size_t)deepest + 1, row_bytes);
    w.part = PyMem_Calloc((size_t)deepest, row_bytes);
    w.row_randoms = PyMem_Calloc((size_t)deepest, sizeof(Word));
    w.ways = PyMem_Calloc(times(terms, terms), sizeof(Word));
    w.counts = PyMem_Calloc(times(CLASSES, terms), sizeof(Word));
    w.chosen = PyMem_Calloc((size_t)terms, sizeof(int));
    w.smallest = PyMem_Calloc(times(CLASSES, terms), sizeof(int));
    void *blocks[] = {room, w.states, w.stacks, w.scratch, w.part, w.row_randoms,
                      w.ways, w.counts, w.chosen, w.smallest};
    const size_t block_count = sizeof blocks / sizeof *blocks;
    bool has_room = true;
    for (size_t i = 0; i < block_count; i++)
        has_room &= blocks[i] != NULL;
    PyObject *classes = has_room ? run(&w, rows, given, room) : PyErr_NoMemory();
    for (size_t i = 0; i < block_count; i++)
        PyMem_Free(blocks[i]);
    return classes;
}

static PyMethodDef methods[] = {{"count", count, METH_VARARGS, "Counts wire sets by class."}, {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_enumerator", NULL, 0, methods, NULL, NULL, NULL, NULL};

PyMODINIT_FUNC PyInit__enumerator(void)
{
    return PyModuleDef_Init(&definition);
}
