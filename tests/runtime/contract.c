/* What the header promises, checked from C on the output of tests/support/toy.py at order 2.
 * A broken promise is named on the error stream, and the exit status is then 1. */
#include "checks.h"
#include "toy.h"

static const uint8_t KEY[8] = {0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xef};
static const uint8_t BLOCK[8] = {0xf0, 0xe1, 0xd2, 0xc3, 0xb4, 0xa5, 0x96, 0x87};
static const uint8_t CIPHERTEXT[8] = {EXPECTED_CIPHERTEXT};

static toy_expand_key_t key;
static toy_expand_result_t keys;

static void results_pass_from_one_function_to_the_next(void)
{
    uint8_t result[8];
    CHECK(toy_expand_key_share(&key, KEY, &rng) == MASKC_OK);
    CHECK(toy_expand(&keys, &key, &rng) == MASKC_OK);
    CHECK(toy_encrypt(result, &keys, BLOCK, &rng) == MASKC_OK);
    CHECK(same(result, CIPHERTEXT, 8));
}

static void plain_buffers_may_lie_anywhere(void)
{
    for (size_t offset = 1; offset < 5; offset++) {
        uint8_t block[16], result[16];
        for (size_t i = 0; i < 8; i++)
            block[offset + i] = BLOCK[i];
        set(result, 16, 0xaa);
        CHECK(toy_cipher(result + offset, &key, block + offset, &rng) == MASKC_OK);
        CHECK(same(result + offset, CIPHERTEXT, 8));
        CHECK(all(result, offset, 0xaa) && all(result + offset + 8, 8 - offset, 0xaa));
    }
}

static void refresh_changes_every_share_and_keeps_the_value(void)
{
    toy_shared_u32x2_t before = key;
    uint8_t plain[8];
    fail_at(0);
    CHECK(toy_refresh_u32x2(&key, &rng) == MASKC_OK);
    CHECK(meter.words == TOY_REFRESH_U32X2_RANDOM_WORDS && meter.largest == TOY_REFRESH_U32X2_LARGEST_DRAW);
    for (size_t share = 0; share < TOY_SHARES; share++)
        CHECK(key.shares[share][0] != before.shares[share][0] && key.shares[share][1] != before.shares[share][1]);
    CHECK(toy_recombine_u32x2(plain, &key, &rng) == MASKC_OK);
    CHECK(same(plain, KEY, 8));
}

static void a_copy_has_the_value_and_none_of_the_shares(void)
{
    toy_shared_u32x2_t before = key, copy;
    uint8_t plain[8];
    CHECK(toy_expand_key_copy(&copy, &key, &rng) == MASKC_OK && same(&before, &key, sizeof key));
    for (size_t share = 0; share < TOY_SHARES; share++)
        CHECK(key.shares[share][0] != copy.shares[share][0] && key.shares[share][1] != copy.shares[share][1]);
    CHECK(toy_recombine_u32x2(plain, &copy, &rng) == MASKC_OK && same(plain, KEY, 8));
    CHECK(toy_copy_u32x2(&key, &key, &rng) == MASKC_ERROR_ARGUMENT && same(&before, &key, sizeof key));
}

static toy_shared_u32x2_t reused;

/* These kernels draw before they write anything. */
static int fill_if_blank(void *context, uint32_t *words, size_t count)
{
    return !all(&reused, sizeof reused, 0) || metered_fill(context, words, count);
}

static void no_kernel_overwrites_old_shares(void)
{
    static const maskc_rng watching = {fill_if_blank, &meter};
    set(&reused, sizeof reused, 0xaa);
    CHECK(toy_share_u32x2(&reused, KEY, &watching) == MASKC_OK);
    CHECK(toy_copy_u32x2(&reused, &key, &watching) == MASKC_OK);
}

static void a_call_may_work_in_place_on_plain_buffers(void)
{
    for (size_t offset = 1; offset < 16; offset++) {
        uint8_t bytes[24];
        for (int fails = 0; fails < 2; fails++) {
            for (size_t i = 0; i < 8; i++)
                bytes[8 + i] = BLOCK[i];
            fail_at(fails);
            CHECK(toy_cipher(bytes + offset, &key, bytes + 8, &rng) == (fails ? MASKC_ERROR_RANDOM : MASKC_OK));
            CHECK(fails ? all(bytes + offset, 8, 0) : same(bytes + offset, CIPHERTEXT, 8));
        }
    }
    fail_at(0);
}

/* Users store keys in this form, so this literal must never change. */
static void shares_stored_in_format_1_still_recombine(void)
{
    static const toy_shared_u32x2_t stored = {
        {{0x11111111, 0x0f0f0f0f}, {0x22224444, 0xff00ff00}, {0x54767654, 0x1fc25b86}}};
    uint8_t plain[8];
    CHECK(TOY_SHARE_FORMAT == 1);
    CHECK(toy_recombine_u32x2(plain, &stored, &rng) == MASKC_OK);
    CHECK(same(plain, KEY, 8));
}

/* A call draws what its macros say. If any one draw fails, it draws no more and zeroes its output. */
#define CHECK_RANDOMNESS(NAME, output, call)                                 \
    do {                                                                     \
        fail_at(0);                                                          \
        CHECK((call) == MASKC_OK);                                           \
        CHECK(meter.words == NAME##_RANDOM_WORDS && meter.words > 0);        \
        CHECK(meter.largest == NAME##_LARGEST_DRAW);                         \
        for (size_t draw = meter.draws; draw > 0; draw--) {                  \
            set(&output, sizeof output, 0xaa);                               \
            fail_at(draw);                                                   \
            CHECK((call) == MASKC_ERROR_RANDOM);                             \
            CHECK(meter.draws == draw && all(&output, sizeof output, 0));    \
        }                                                                    \
        fail_at(0);                                                          \
    } while (0)

static void randomness_is_counted_and_may_fail(void)
{
    toy_shared_u32x2_t shared;
    toy_shared_u32x3_t expanded;
    uint8_t plain[8];
    CHECK_RANDOMNESS(TOY_SHARE_U32X2, shared, toy_share_u32x2(&shared, KEY, &rng));
    CHECK_RANDOMNESS(TOY_COPY_U32X2, shared, toy_copy_u32x2(&shared, &key, &rng));
    CHECK_RANDOMNESS(TOY_RECOMBINE_U32X2, plain, toy_recombine_u32x2(plain, &key, &rng));
    CHECK_RANDOMNESS(TOY_EXPAND, expanded, toy_expand(&expanded, &key, &rng));
    CHECK_RANDOMNESS(TOY_CIPHER, plain, toy_cipher(plain, &key, BLOCK, &rng));
}

static void bad_pointers_are_refused_before_anything_happens(void)
{
    static const maskc_rng no_fill = {NULL, NULL};
    const toy_shared_u32x2_t *misaligned = (const void *)((uintptr_t)&keys + 2);
    uint8_t bytes[24], *volatile last_byte = (uint8_t *)&key + sizeof key - 1;
    set(bytes, 24, 0xaa);
    fail_at(0);
    CHECK(toy_cipher(NULL, &key, BLOCK, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(toy_cipher(bytes, NULL, BLOCK, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(toy_cipher(bytes, &key, NULL, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(toy_cipher(bytes, &key, BLOCK, NULL) == MASKC_ERROR_ARGUMENT);
    CHECK(toy_cipher(bytes, &key, BLOCK, &no_fill) == MASKC_ERROR_ARGUMENT);
    CHECK(toy_cipher(bytes, misaligned, BLOCK, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(toy_cipher((uint8_t *)&key + sizeof key - 8, &key, BLOCK, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(toy_cipher(last_byte, &key, BLOCK, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(toy_cipher(bytes, &key, last_byte, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(meter.draws == 0 && all(bytes, 24, 0xaa));

    CHECK(toy_cipher(bytes, &key, bytes + 8, &rng) == MASKC_OK);
    CHECK(toy_cipher(bytes + 16, &key, bytes + 8, &rng) == MASKC_OK);
}

static void only_plain_inputs_may_be_passed_twice(void)
{
    toy_shared_u32_t a, b, e, result;
    uint8_t plain[4];
    CHECK(toy_wide_a_share(&a, KEY, &rng) == MASKC_OK);
    CHECK(toy_wide_b_share(&b, KEY + 4, &rng) == MASKC_OK);
    CHECK(toy_wide_e_share(&e, BLOCK + 4, &rng) == MASKC_OK);
    CHECK(toy_wide(&result, &a, &a, BLOCK, BLOCK, &e, &rng) == MASKC_ERROR_ARGUMENT);
    CHECK(toy_wide(&result, &a, &b, BLOCK, BLOCK, &e, &rng) == MASKC_OK);
    CHECK(toy_wide_result_recombine(plain, &result, &rng) == MASKC_OK);
    for (size_t i = 0; i < 4; i++)
        CHECK(plain[i] == ((KEY[i] & KEY[4 + i]) ^ (BLOCK[4 + i] & BLOCK[i]) ^ BLOCK[i]));
}

int main(void)
{
    results_pass_from_one_function_to_the_next();
    plain_buffers_may_lie_anywhere();
    refresh_changes_every_share_and_keeps_the_value();
    a_copy_has_the_value_and_none_of_the_shares();
    no_kernel_overwrites_old_shares();
    a_call_may_work_in_place_on_plain_buffers();
    shares_stored_in_format_1_still_recombine();
    randomness_is_counted_and_may_fail();
    bad_pointers_are_refused_before_anything_happens();
    only_plain_inputs_may_be_passed_twice();
    maskc_console_put('.');
    maskc_console_put('\n');
    return failures != 0;
}
