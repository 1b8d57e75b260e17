/* A protocol for a terminal. A line is the parameters in order, in hex; its answer is the result, or an
 * error. Ctrl-D restarts the board. */
#include "maskc_generator.h"
#include "maskc_hex.h"
#include "maskc_port.h"
#include "maskc_session.h"
#include "maskc_stm32f4_rng.h"

enum { CTRL_D = 4 };

static const char *const generator_failures[] = {
    [MASKC_STM32F4_RNG_NOT_STARTED] = "its words are unusable",
    [MASKC_STM32F4_RNG_RUNNING] = "its words are unusable",
    [MASKC_STM32F4_RNG_NO_CLOCK] = "its clock did not start",
    [MASKC_STM32F4_RNG_CLOCK_ERROR] = "its clock is too slow",
    [MASKC_STM32F4_RNG_SEED_ERROR] = "its noise source is stuck",
    [MASKC_STM32F4_RNG_TIMEOUT] = "it gives no word",
    [MASKC_STM32F4_RNG_ZERO] = "it gives zeros",
    [MASKC_STM32F4_RNG_REPEAT] = "it repeated a word",
};

static void say(const char *start, const char *rest)
{
    maskc_console_complain(start);
    maskc_console_complain(rest);
    maskc_console_complain("\r\n");
}

static void report(int status)
{
    const char digit[] = {(char)('0' + status), 0};
    if (status == MASKC_ERROR_RANDOM)
        say("error: the random generator failed: ", generator_failures[maskc_generator_state()]);
    else
        say("error: the function returned status ", digit);
}

static void answer(void)
{
    int status = maskc_session_share();
    if (status == MASKC_OK)
        status = maskc_session_run();
    if (status == MASKC_OK) {
        maskc_put_hex(maskc_output, MASKC_OUTPUT_BYTES, 'a');
        say("", "");
    } else {
        report(status);
    }
}

static int next_character(void)
{
    static int previous;
    int character = maskc_console_get();
    if (previous == '\r' && character == '\n')
        character = maskc_console_get();
    previous = character;
    return character == '\r' ? '\n' : character;
}

/* Returns 0 at Ctrl-D. */
static int serve_line(void)
{
    const char *complaint = NULL;
    size_t digits = 0;
    int character;
    while ((character = next_character()) != '\n') {
        if (character == CTRL_D)
            return 0;
        if (complaint || character == ' ' || character == '\t')
            continue;
        if (digits == 2 * MASKC_INPUT_BYTES)
            complaint = "too long";
        else if (!maskc_take_hex(&maskc_input[digits++ / 2], character))
            complaint = "not hexadecimal";
    }
    if (!complaint && digits == 2 * MASKC_INPUT_BYTES)
        answer();
    else if (complaint || digits)
        say("error: the line is ", complaint ? complaint : "too short");
    return 1;
}

int main(void)
{
    int status;
    maskc_port_start(MASKC_BAUD, 0);
    if (maskc_port_lacks_clock())
        say("warning: ", "there is no external clock");
    if (MASKC_RNG == MASKC_RNG_TEST)
        say("warning: ", "the masks come from a predictable generator");
    status = maskc_generator_start();
    if (status == MASKC_OK)
        say("ready", "");
    else
        report(status);
    while (serve_line())
        continue;
    return 0;
}
