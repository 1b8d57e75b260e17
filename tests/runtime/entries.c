/* What the header promises of exports with control, checked from C on tests/support/packets.py.
 * A broken promise is named on the error stream, and the exit status is then 1. */
#include "checks.h"
#include "p.h"

enum { UNWRITTEN = 0xa5 };

static const uint8_t KEY[4] = {0xf3, 0x7e, 0xdb, 0xbd}, PAD[4] = {0xb1, 0x72, 0x5a, 0x99};
static const uint8_t ZEROS[8];
static p_context_t context, keyed;
static p_set_key_key_t key;
static uint8_t memory[24], *const output = memory + 4, *const tag = memory + 16; /* the rest are guards */

static int seal(size_t tag_size, const uint8_t *aad, const maskc_rng *source)
{
    set(memory, sizeof memory, UNWRITTEN);
    return p_seal(&context, output, tag, tag_size, aad, 1, ZEROS, 8, source);
}

static int guards_stand(void)
{
    return all(memory, 4, UNWRITTEN) && all(output + 8, 4, UNWRITTEN) && all(tag + 4, 4, UNWRITTEN);
}

static int outputs_are(uint8_t value)
{
    return all(output, 8, value) && all(tag, 4, value) && guards_stand();
}

static int seals(void)
{
    return seal(4, ZEROS, &rng) == MASKC_OK && same(output + 4, PAD, 4) && same(tag, PAD, 4) && guards_stand();
}

static void a_context_needs_a_key(void)
{
    CHECK(seal(4, ZEROS, &rng) == MASKC_ERROR_ORDER && outputs_are(0));
    CHECK(p_refresh_every(&context, 1) == MASKC_ERROR_ORDER);
    CHECK(p_set_key_key_share(&key, KEY, &rng) == MASKC_OK);
    set(&context, sizeof context, UNWRITTEN);
    CHECK(p_set_key(&context, &key, &rng) == MASKC_OK && seals());
    p_wipe(&context);
    p_wipe(NULL);
    CHECK(all(&context, sizeof context, 0));
}

static void a_key_that_is_refused_changes_nothing_and_one_that_fails_leaves_none(void)
{
    CHECK(p_set_key(&context, &key, &rng) == MASKC_OK && p_begin(&context, 0) == MASKC_OK);
    keyed = context;
    CHECK(p_set_key(&context, NULL, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(p_set_key(&context, &key, NULL) == MASKC_ERROR_ARGUMENT);
    CHECK(p_set_key(&context, (void *)&context, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(same(&context, &keyed, sizeof context));
    fail_at(1);
    CHECK(p_set_key(&context, &key, &rng) == MASKC_ERROR_RANDOM && all(&context, sizeof context, 0));
    CHECK(p_set_key(&context, &key, &rng) == MASKC_OK);
}

static void a_failing_source_costs_the_message_and_not_the_key(void)
{
    size_t draws;
    CHECK(p_refresh_every(&context, 1) == MASKC_OK && seals());
    fail_at(0);
    CHECK(seals() && meter.largest <= P_SEAL_LARGEST_DRAW && P_SEAL_LARGEST_DRAW <= P_LARGEST_DRAW);
    CHECK((draws = meter.draws) > 1);
    while (draws) {
        CHECK(p_begin(&context, 0) == MASKC_OK);
        fail_at(draws--);
        CHECK(seal(4, ZEROS, &rng) == MASKC_ERROR_RANDOM && outputs_are(0));
        CHECK(p_refresh_every(&context, 1) == MASKC_OK);
        fail_at(0);
        CHECK(seals());
    }
    CHECK(p_begin(&context, 0) == MASKC_OK && p_refresh_every(&context, 0) == MASKC_ERROR_ORDER);
    CHECK(p_refresh_every(&context, 0) == MASKC_OK && p_refresh_every(NULL, 0) == MASKC_ERROR_ARGUMENT);
}

static void nothing_is_zeroed_by_a_size_that_would_be_refused(void)
{
    CHECK(seal(4, NULL, &rng) == MASKC_ERROR_ARGUMENT && outputs_are(0));
    CHECK(seal(1000, NULL, &rng) == MASKC_ERROR_LENGTH && outputs_are(UNWRITTEN));
    CHECK(seal(5, ZEROS, NULL) == MASKC_ERROR_LENGTH && outputs_are(UNWRITTEN));
    CHECK(p_seal(NULL, output, tag, 5, ZEROS, 1, ZEROS, 8, &rng) == MASKC_ERROR_LENGTH && outputs_are(UNWRITTEN));
    CHECK(p_begin(&context, 3) == MASKC_OK);
    CHECK(seal(4, NULL, &rng) == MASKC_ERROR_LENGTH && outputs_are(UNWRITTEN));
    CHECK(p_begin(&context, 0) == MASKC_OK);
}

static void sizes_that_no_buffer_has(void)
{
    static const size_t sizes[] = {(size_t)10 - 16, (size_t)1 << 31, SIZE_MAX / 2 + 5, SIZE_MAX / 4 + 3};
    static const uint8_t one = 1;
    p_pick_result_t picked;
    set(memory, sizeof memory, UNWRITTEN);
    for (size_t i = 0; i < 4; i++) { /* the last has a small number of bytes, once that has wrapped round */
        CHECK(p_spread(output, ZEROS, sizes[i], &one) == MASKC_ERROR_LENGTH);
        CHECK(p_pick(&picked, 0, &key, sizes[i], &rng) == MASKC_ERROR_LENGTH);
        if (i < 3) {
            CHECK(p_seal(&context, output, tag, 4, NULL, 0, ZEROS, sizes[i], &rng) == MASKC_ERROR_LENGTH);
            CHECK(p_pick(&picked, sizes[i], &key, 1, &rng) == MASKC_ERROR_LENGTH);
        }
    }
    CHECK(p_seal(&context, output, tag, 4, (void *)(UINTPTR_MAX - 3), 5, NULL, 0, &rng) == MASKC_ERROR_LENGTH);
    CHECK(p_spread(output, NULL, 0, ZEROS) == MASKC_ERROR_LENGTH); /* -1 elements */
    CHECK(p_spread(output, ZEROS, 2, NULL) == MASKC_ERROR_ARGUMENT);
    CHECK(outputs_are(UNWRITTEN));
    CHECK(p_spread(NULL, NULL, 0, &one) == MASKC_OK);
    CHECK(p_seal(&context, NULL, tag, 4, NULL, 0, NULL, 0, &rng) == MASKC_OK && same(tag, PAD, 4));
}

static void an_index_out_of_range_zeroes_the_result(void)
{
    static p_pick_words_t words[3];
    uint8_t plain[4];
    CHECK(p_pick_words_share(&words[1], KEY, &rng) == MASKC_OK);
    CHECK(p_pick(&words[2], 1, words, 2, &rng) == MASKC_OK);
    CHECK(p_pick_result_recombine(plain, &words[2], &rng) == MASKC_OK && same(plain, KEY, 4));
    CHECK(p_pick(&words[2], 2, words, 2, &rng) == MASKC_ERROR_RANGE && all(&words[2], sizeof words[2], 0));
    CHECK(p_pick(&words[1], 0, words, 2, &rng) == MASKC_ERROR_ARGUMENT); /* that would cost a key */
    CHECK(p_pick_result_recombine(plain, &words[1], &rng) == MASKC_OK && same(plain, KEY, 4));
    set(memory, sizeof memory, UNWRITTEN);
    CHECK(p_spread(output, ZEROS, 2, ZEROS) == MASKC_ERROR_RANGE);
    CHECK(all(output, 2, 0) && all(output + 2, 6, UNWRITTEN) && guards_stand());
}

static void a_fixed_export_has_several_results(void)
{
    static p_split_sum_t sum;
    uint8_t plain[4], both[4] = {1, 2, 3, 4};
    CHECK(p_split(&sum, both, tag, &key, both, &rng) == MASKC_OK && same(both, KEY, 4) && same(tag, "\1\2\3\4", 4));
    CHECK(p_split_sum_recombine(plain, &sum, &rng) == MASKC_OK && plain[3] == (KEY[3] ^ 4));
    set(memory, sizeof memory, UNWRITTEN);
    CHECK(p_split(&sum, output, output + 3, &key, KEY, &rng) == MASKC_ERROR_ARGUMENT && outputs_are(UNWRITTEN));
    fail_at(1);
    CHECK(p_split(&sum, output, tag, &key, KEY, &rng) == MASKC_ERROR_RANDOM);
    CHECK(all(&sum, sizeof sum, 0) && all(output, 4, 0) && all(tag, 4, 0) && guards_stand());
}

int main(void)
{
    a_context_needs_a_key();
    a_key_that_is_refused_changes_nothing_and_one_that_fails_leaves_none();
    a_failing_source_costs_the_message_and_not_the_key();
    nothing_is_zeroed_by_a_size_that_would_be_refused();
    sizes_that_no_buffer_has();
    an_index_out_of_range_zeroes_the_result();
    a_fixed_export_has_several_results();
    return failures != 0;
}
