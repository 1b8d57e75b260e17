/* For programs that check a header's promises. */
#include "maskc_console.h"
#include "maskc_insecure_test_rng.h"

static int failures;

#define STRING(x) #x
#define LINE(x) STRING(x)
#define CHECK(condition) \
    ((condition) ? (void)0 : (failures++, maskc_console_complain(LINE(__LINE__) ": " #condition "\n")))

/* A source that counts, and that fails at one chosen draw after writing its words. */
static struct meter {
    uint32_t state;
    size_t draws, words, largest, failing_draw;
} meter;

static int metered_fill(void *context, uint32_t *words, size_t count)
{
    struct meter *self = context;
    maskc_insecure_test_fill(&self->state, words, count);
    self->words += count;
    self->largest = count > self->largest ? count : self->largest;
    return ++self->draws == self->failing_draw ? -7 : 0;
}

static const maskc_rng rng = {metered_fill, &meter};

static void fail_at(size_t draw)
{
    meter.draws = meter.words = meter.largest = 0;
    meter.failing_draw = draw;
}

static int same(const void *a, const void *b, size_t size)
{
    while (size--)
        if (((const uint8_t *)a)[size] != ((const uint8_t *)b)[size])
            return 0;
    return 1;
}

static void set(void *bytes, size_t size, uint8_t value)
{
    while (size--)
        ((uint8_t *)bytes)[size] = value;
}

static int all(const void *bytes, size_t size, uint8_t value)
{
    while (size--)
        if (((const uint8_t *)bytes)[size] != value)
            return 0;
    return 1;
}
