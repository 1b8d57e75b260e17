/* What the header promises of a call in two phases. Returns the line of the first promise that is broken. */
#include "maskc_insecure_test_rng.h"
#include "other.h"
#include "toy.h"

#define CHECK(condition) if (!(condition)) return __LINE__

static size_t drawn, allowance = (size_t)-1;

static const volatile uint32_t *must_be_blank;

static int rationed(void *unused, uint32_t *words, size_t count)
{
    (void)unused;
    if (!drawn && must_be_blank && *must_be_blank)
        return -1;
    drawn += count;
    return drawn > allowance ? -1 : maskc_insecure_test_rng.fill(maskc_insecure_test_rng.context, words, count);
}

static const maskc_rng rng = {rationed, NULL};
static const uint8_t plain_key[8] = {1, 2, 3, 4, 5, 6, 7, 8}, block[4] = {0x9a, 0xbc, 0xde, 0xf0};
static const uint8_t expected[4] = {EXPECTED};
static toy_f_key_t key;
static uint8_t earlier[sizeof key], result[4];
static union {
    toy_f_context_t own;
    other_f_context_t other;
} context;

static int same(const void *a, const void *b, size_t size)
{
    while (size--)
        if (((const volatile uint8_t *)a)[size] != (b ? ((const volatile uint8_t *)b)[size] : 0))
            return 0;
    return 1;
}

static void note_key(void)
{
    for (size_t i = 0; i < sizeof key; i++)
        ((volatile uint8_t *)earlier)[i] = ((const uint8_t *)&key)[i];
}

static int is_refused(void)
{
    result[0] = 1;
    return toy_f_online(result, &context.own, block) == MASKC_ERROR_CONTEXT && same(result, NULL, 4);
}

int main(void)
{
    CHECK(sizeof context.own == TOY_F_CONTEXT_BYTES && sizeof context.other == sizeof context.own);
    CHECK(toy_f_key_share(&key, plain_key, &rng) == MASKC_OK);
    CHECK(is_refused()); /* never filled */

    for (int call = 0; call < 2; call++) {
        note_key();
        drawn = 0;
        CHECK(toy_f_precompute(&context.own, &key, &rng) == MASKC_OK);
        CHECK(drawn == TOY_F_PRECOMPUTE_RANDOM_WORDS && TOY_F_ONLINE_RANDOM_WORDS == 0);
        for (size_t word = 0; word < sizeof key; word += 4)
            CHECK(!same((uint8_t *)&key + word, earlier + word, 4));
        /* A bad argument does not spend the context. */
        CHECK(toy_f_online(NULL, &context.own, block) == MASKC_ERROR_ARGUMENT);
        CHECK(toy_f_online((uint8_t *)(&context.own + 1) - 4, &context.own, block) == MASKC_ERROR_ARGUMENT);
        CHECK(toy_f_online(result, &context.own, (uint8_t *)&context.own) == MASKC_ERROR_ARGUMENT);
        CHECK(toy_f_precompute(&context.own, (toy_f_key_t *)context.own.words, &rng) == MASKC_ERROR_ARGUMENT);
        CHECK(toy_f_precompute(&context.own, &key, NULL) == MASKC_ERROR_ARGUMENT);
        CHECK(toy_f_online(result, &context.own, block) == MASKC_OK && same(result, expected, 4));
        CHECK(same(&context.own, NULL, sizeof context.own));
        CHECK(is_refused()); /* a second use */
    }

    for (size_t last = 0; last < 2; last++) { /* the source fails at once, and at its very last word */
        CHECK(toy_f_precompute(&context.own, &key, &rng) == MASKC_OK);
        note_key();
        drawn = 0;
        allowance = last * (TOY_F_PRECOMPUTE_RANDOM_WORDS - 1);
        CHECK(toy_f_precompute(&context.own, &key, &rng) == MASKC_ERROR_RANDOM);
        allowance = (size_t)-1;
        CHECK(same(&context.own, NULL, sizeof context.own) && same(&key, earlier, sizeof key));
        CHECK(is_refused());
    }

    /* A context that is filled again is zeroed first. */
    CHECK(toy_f_precompute(&context.own, &key, &rng) == MASKC_OK && context.own.words[0] != 0);
    drawn = 0;
    must_be_blank = context.own.words;
    CHECK(toy_f_precompute(&context.own, &key, &rng) == MASKC_OK);

    CHECK(other_f_precompute(&context.other, (other_f_key_t *)&key, &rng) == MASKC_OK);
    CHECK(is_refused()); /* another build's */
    CHECK(other_f_online(result, &context.other, block) == MASKC_OK);
    CHECK(toy_f_precompute(&context.own, &key, &rng) == MASKC_OK && context.own.format == TOY_CONTEXT_FORMAT);
    context.own.format++;
    CHECK(is_refused()); /* another version */
    return 0;
}
