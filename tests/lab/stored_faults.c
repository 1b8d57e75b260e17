/* Corrupts each share of a stored key with every nonzero byte in turn, and calls the cipher of test_faults.py.
 * Prints a letter for each call: d(etected, with the output all zero), h(armless), u(ndetected), or ?. */
#include "maskc_console.h"
#include "maskc_insecure_test_rng.h"
#include "toy.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

static const uint8_t KEY[4] = {0x2b, 0x7e, 0x15, 0x16};
static const uint8_t BLOCK[4] = {0x32, 0x43, 0xf6, 0xa8};
static const uint8_t CIPHERTEXT[4] = {EXPECTED_CIPHERTEXT};

static char outcome(const toy_f_key_t *key)
{
    uint8_t result[4] = {0xaa, 0xaa, 0xaa, 0xaa}, set = 0, wrong = 0;
    int status = toy_f(result, key, BLOCK, &maskc_insecure_test_rng);
    for (size_t i = 0; i < COUNT(result); i++) {
        set |= result[i];
        wrong |= result[i] ^ CIPHERTEXT[i];
    }
    if (status == MASKC_OK)
        return wrong ? 'u' : 'h';
    return status == MASKC_ERROR_FAULT && !set ? 'd' : '?';
}

int main(void)
{
    toy_f_key_t key;
    if (toy_f_key_share(&key, KEY, &maskc_insecure_test_rng) != MASKC_OK || outcome(&key) != 'h')
        return 1;
    for (size_t share = 0; share < COUNT(key.shares); share++) {
        for (size_t word = 0; word < COUNT(key.shares[0]); word++) {
            for (uint32_t error = 1; error < 256; error++) {
                key.shares[share][word] ^= error;
                maskc_console_put(outcome(&key));
                key.shares[share][word] ^= error;
            }
        }
        maskc_console_put('\n');
    }
    return outcome(&key) != 'h';
}
