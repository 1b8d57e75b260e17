/* Runs the steps that maskc/firmware/script.py writes, on the host or on a board.
 *
 * A step is a letter, then numbers in hex with a comma after each. A line of steps gets one line in answer.
 *
 *   w offset, size, BYTES     writes to the memory
 *   f offset, size, byte,     fills it
 *   r offset, size,           prints it
 *   c function, times, failing draw, arguments, and for each: is an offset, value, stride,
 *                             calls, and prints the first status that is not MASKC_OK
 */
#include "maskc_script.h"
#include "maskc_console.h"
#include "maskc_insecure_test_rng.h"

static uint8_t *const memory = (uint8_t *)maskc_memory;
static uintptr_t draws_left; /* with the one that fails. None does from 0 */

static int fill(void *context, uint32_t *words, size_t count)
{
    (void)context;
    if (draws_left && !--draws_left)
        return 1;
    return maskc_insecure_test_fill(maskc_insecure_test_rng.context, words, count);
}

/* Negative for a comma, and at the end of the input. */
static int digit(void)
{
    int character = maskc_console_get();
    return character >= 'a' ? character - 'a' + 10 : character - '0';
}

static uintptr_t number(void)
{
    uintptr_t value = 0;
    for (int next; (next = digit()) >= 0;)
        value = 16 * value + (uintptr_t)next;
    return value;
}

static void print(int byte)
{
    maskc_console_put("0123456789abcdef"[byte >> 4 & 15]);
    maskc_console_put("0123456789abcdef"[byte & 15]);
}

static int call(void)
{
    static const maskc_rng rng = {fill, NULL};
    uintptr_t function = number(), times = number(), count;
    int status = MASKC_OK;
    draws_left = number();
    count = number();
    for (size_t i = 0; i < count; i++) {
        maskc_arguments[i] = number() ? (uintptr_t)memory : 0;
        maskc_arguments[i] += number();
        maskc_strides[i] = number();
    }
    while (times-- && status == MASKC_OK) {
        status = maskc_invoke((uint32_t)function, &rng);
        for (size_t i = 0; i < count; i++)
            maskc_arguments[i] += maskc_strides[i];
    }
    return status;
}

static void reach(int letter)
{
    uint8_t *at = memory + number(), *end = at + number();
    int byte = letter == 'f' ? (int)number() : 0;
    for (; at != end; at++) {
        if (letter == 'w') {
            byte = 16 * digit();
            byte += digit();
        }
        if (letter == 'r')
            print(*at);
        else
            *at = (uint8_t)byte;
    }
}

int main(void)
{
    for (int letter; (letter = maskc_console_get()) >= 0;) {
        if (letter == '\n')
            maskc_console_put('\n');
        else if (letter == 'c')
            print(call());
        else
            reach(letter);
    }
    return 0;
}
