/* Fails the source at each draw in turn of every function that takes a key, which must still be the key
 * afterwards. Prints the number of draws of the refresh, or names what went wrong. */
#include "maskc_console.h"
#include "maskc_insecure_test_rng.h"
#include "toy.h"

static size_t draws, failing_draw;

static int fill(void *context, uint32_t *words, size_t count)
{
    (void)context;
    maskc_insecure_test_rng.fill(maskc_insecure_test_rng.context, words, count);
    return ++draws == failing_draw;
}

static const maskc_rng rng = {fill, NULL}, *const sound = &maskc_insecure_test_rng;
static toy_f_key_t key, copy;
static uint8_t plain[KEY_BYTES], seen[KEY_BYTES], expected[16], result[16];

static int differ(const volatile uint8_t *a, const volatile uint8_t *b, size_t size)
{
    while (size--)
        if (a[size] != b[size])
            return 1;
    return 0;
}

static int holds_key(const toy_f_key_t *shared)
{
    return toy_f_key_recombine(seen, shared, sound) == MASKC_OK && !differ(seen, plain, KEY_BYTES);
}

static int refresh(const maskc_rng *source) { return toy_f_key_refresh(&key, source); }
static int duplicate(const maskc_rng *source) { return toy_f_key_copy(&copy, &key, source); }
static int recombine(const maskc_rng *source) { return toy_f_key_recombine(seen, &key, source); }

static int export(const maskc_rng *source)
{
#ifdef TOY_CONTEXT_FORMAT
    static toy_f_context_t context;
    int status = toy_f_precompute(&context, &key, source);
    return status != MASKC_OK ? status : toy_f_online(result, &context);
#else
    return toy_f(result, &key, source);
#endif
}

static int fail(const char *message)
{
    maskc_console_complain(message);
    return 1;
}

int main(void)
{
    static int (*const calls[])(const maskc_rng *) = {export, recombine, duplicate, refresh};
    for (size_t i = 0; i < KEY_BYTES; i++)
        plain[i] = (uint8_t)(37 * i + 1);
    if (toy_f_key_share(&key, plain, sound) != MASKC_OK || export(sound) != MASKC_OK)
        return fail("it fails with a sound source\n");
    for (size_t i = 0; i < sizeof result; i++)
        ((volatile uint8_t *)expected)[i] = result[i];
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        for (failing_draw = 1;; failing_draw++) {
            int status = (draws = 0, calls[i](&rng));
            if (!holds_key(&key))
                return fail("the key is lost\n");
            if (status == MASKC_OK && draws < failing_draw)
                break;
            if (status != MASKC_ERROR_RANDOM || draws != failing_draw)
                return fail("a failure is not reported at once\n");
        }
    }
    if (!holds_key(&copy) || export(sound) != MASKC_OK || differ(result, expected, sizeof result))
        return fail("the key no longer works\n");
    while (draws--)
        maskc_console_put('.');
    maskc_console_put('\n');
    return 0;
}
