/* Does one job on many cases, on the host or on a board.
 *
 * A line of input is a case: the parameters in order, in hex, with any spaces. A line of output has its
 * results. Blank lines are passed over, unless the function has no parameter.
 */
#include "maskc_console.h"
#include "maskc_insecure_test_rng.h"
#include "maskc_target.h"

static int fail(const char *message)
{
    maskc_console_complain(message);
    return 1;
}

static int hex_value(int character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    if (character >= 'a' && character <= 'f')
        return character - 'a' + 10;
    if (character >= 'A' && character <= 'F')
        return character - 'A' + 10;
    return -1;
}

static void print_output(void)
{
    for (size_t i = 0; i != MASKC_OUTPUT_BYTES; i++) {
        maskc_console_put("0123456789abcdef"[maskc_output[i] >> 4]);
        maskc_console_put("0123456789abcdef"[maskc_output[i] & 15]);
    }
    maskc_console_put('\n');
}

static int run(const maskc_rng *rng)
{
    int status = maskc_target_share(rng);
    if (status == MASKC_OK)
        status = maskc_target_prepare(rng);
    if (status == MASKC_OK)
        status = maskc_target_call(rng);
    return status == MASKC_OK ? maskc_target_finish(rng) : status;
}

int main(void)
{
    const size_t wanted = 2 * MASKC_INPUT_BYTES;
    int character;
    while ((character = maskc_console_get()) >= 0) {
        size_t digits = 0;
        for (; character >= 0 && character != '\n'; character = maskc_console_get()) {
            if (character == ' ' || character == '\t' || character == '\r')
                continue;
            int value = hex_value(character);
            if (value < 0)
                return fail("a case is not hexadecimal\n");
            if (digits == wanted)
                return fail("a case is too long\n");
            uint8_t *byte = &maskc_input[digits++ / 2];
            *byte = (uint8_t)(*byte << 4 | value);
        }
        if (digits == 0 && wanted != 0)
            continue;
        if (digits != wanted)
            return fail("a case is too short\n");
        if (run(&maskc_insecure_test_rng) != MASKC_OK)
            return fail("the function returned an error\n");
        print_output();
    }
    return 0;
}
