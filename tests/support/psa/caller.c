/* Makes one call of the PSA API for each line that it reads, and prints what came of it. calls.py has the format.
 * With DRIVER, its keys are in the location of the driver d_psa. With BARE_CORE, that is all that stands behind it. */
#include <psa/crypto.h>

#include "maskc_console.h"
#ifdef DRIVER
#include "d_psa.h"
#include "maskc_insecure_test_rng.h"
#endif
#ifdef BARE_CORE
#include "bare_core.h"
#endif

#define ROOM 70000
#define MARGIN 128 /* round each output, and the most that it is shifted by */
#define APART 0x7fff
#define UNWRITTEN 0xa5

typedef struct {
    uint8_t *bytes;
    size_t size, length;
} buffer;

static uint32_t arenas[5][(ROOM + 4 * MARGIN) / 4];
static buffer in[3], out[2];
static uint32_t failing_draw;
static int taken;

#ifdef DRIVER
static int fill(void *context, uint32_t *words, size_t count)
{
    (void)context;
    if (failing_draw && !--failing_draw)
        return 1;
    return maskc_insecure_test_rng.fill(maskc_insecure_test_rng.context, words, count);
}

const maskc_rng *d_psa_take_masks(void)
{
    static const maskc_rng rng = {fill, NULL};
    if (failing_draw == UINT32_MAX)
        return NULL;
    return taken++ ? NULL : &rng;
}

void d_psa_release_masks(void) { taken--; }
#endif

static uint32_t read_hex(int digits)
{
    uint32_t value = 0;
    while (digits--) {
        int digit = maskc_console_get();
        value = value << 4 | (uint32_t)(digit > '9' ? digit - 'a' + 10 : digit - '0');
    }
    return value;
}

static void print_hex(uint32_t value, int digits)
{
    while (digits--)
        maskc_console_put("0123456789abcdef"[value >> 4 * digits & 15]);
}

static uint8_t *start_of(int arena) { return (uint8_t *)arenas[arena] + 2 * MARGIN; }

static int all_are(const uint8_t *bytes, size_t size, uint8_t value)
{
    while (size && bytes[size - 1] == value)
        size--;
    return !size;
}

#define IN(i) in[i].bytes, in[i].size
#define OUT(i) out[i].bytes, out[i].size, &out[i].length

static mbedtls_svc_key_id_t key;
static psa_key_attributes_t attributes;

static void describe_key(psa_algorithm_t alg, uint32_t type, uint32_t bits)
{
    psa_destroy_key(key);
    attributes = psa_key_attributes_init();
    psa_set_key_type(&attributes, (psa_key_type_t)type);
    psa_set_key_bits(&attributes, bits);
    psa_set_key_algorithm(&attributes, alg);
    psa_set_key_usage_flags(&attributes, PSA_KEY_USAGE_ENCRYPT | PSA_KEY_USAGE_DECRYPT | PSA_KEY_USAGE_SIGN_MESSAGE
        | PSA_KEY_USAGE_VERIFY_MESSAGE | PSA_KEY_USAGE_COPY | PSA_KEY_USAGE_EXPORT);
#ifdef DRIVER
    psa_set_key_lifetime(&attributes, D_PSA_VOLATILE);
#endif
}

static psa_status_t copy_key(void)
{
    mbedtls_svc_key_id_t source = key;
    psa_status_t status = psa_copy_key(source, &attributes, &key);
    psa_destroy_key(source);
    return status;
}

/* The core picks the IV, so the answer is what the message decrypts to, and then the length of the ciphertext. */
static psa_status_t cipher_round_trip(psa_algorithm_t alg)
{
    psa_status_t status = psa_cipher_encrypt(key, alg, IN(0), OUT(0));
    size_t length = out[0].length;
    if (status != PSA_SUCCESS)
        return status;
    status = psa_cipher_decrypt(key, alg, out[0].bytes, length, OUT(0));
    if (status == PSA_SUCCESS)
        out[0].bytes[out[0].length++] = (uint8_t)length;
    return status;
}

enum {
    IMPORT_KEY, IMPORT_SHARES, COPY_KEY, EXPORT_KEY, KEY_BUFFER,
    CIPHER_ENCRYPT, CIPHER_DECRYPT, CIPHER_ENCRYPT_SETUP, CIPHER_DECRYPT_SETUP, CIPHER_SET_IV, CIPHER_UPDATE,
    CIPHER_FINISH, CIPHER_ABORT,
    AEAD_ENCRYPT, AEAD_DECRYPT, AEAD_ENCRYPT_SETUP, AEAD_DECRYPT_SETUP, AEAD_SET_NONCE, AEAD_SET_LENGTHS,
    AEAD_UPDATE_AD, AEAD_UPDATE, AEAD_FINISH, AEAD_VERIFY, AEAD_ABORT,
    MAC_COMPUTE, MAC_VERIFY, MAC_SIGN_SETUP, MAC_VERIFY_SETUP, MAC_UPDATE, MAC_SIGN_FINISH, MAC_VERIFY_FINISH, MAC_ABORT
};

static psa_status_t call(uint32_t function, psa_algorithm_t alg, uint32_t first, uint32_t second)
{
    static psa_cipher_operation_t cipher;
    static psa_aead_operation_t aead;
    static psa_mac_operation_t mac;
    switch (function) {
    case IMPORT_KEY: describe_key(alg, first, second); return psa_import_key(&attributes, IN(0), &key);
#ifdef DRIVER
    case IMPORT_SHARES: describe_key(alg, first, second); return d_psa_import_shares(&attributes, IN(0), &key);
#endif
#ifdef BARE_CORE
    case KEY_BUFFER: return swap_key_buffer(key, IN(0), OUT(0));
#endif
    case COPY_KEY: return copy_key();
    case EXPORT_KEY: return psa_export_key(key, OUT(0));
    case CIPHER_ENCRYPT: return cipher_round_trip(alg);
    case CIPHER_DECRYPT: return psa_cipher_decrypt(key, alg, IN(0), OUT(0));
    case CIPHER_ENCRYPT_SETUP: return psa_cipher_encrypt_setup(&cipher, key, alg);
    case CIPHER_DECRYPT_SETUP: return psa_cipher_decrypt_setup(&cipher, key, alg);
    case CIPHER_SET_IV: return psa_cipher_set_iv(&cipher, IN(0));
    case CIPHER_UPDATE: return psa_cipher_update(&cipher, IN(0), OUT(0));
    case CIPHER_FINISH: return psa_cipher_finish(&cipher, OUT(0));
    case CIPHER_ABORT: return psa_cipher_abort(&cipher);
    case AEAD_ENCRYPT: return psa_aead_encrypt(key, alg, IN(1), IN(2), IN(0), OUT(0));
    case AEAD_DECRYPT: return psa_aead_decrypt(key, alg, IN(1), IN(2), IN(0), OUT(0));
    case AEAD_ENCRYPT_SETUP: return psa_aead_encrypt_setup(&aead, key, alg);
    case AEAD_DECRYPT_SETUP: return psa_aead_decrypt_setup(&aead, key, alg);
    case AEAD_SET_NONCE: return psa_aead_set_nonce(&aead, IN(0));
    case AEAD_SET_LENGTHS: return psa_aead_set_lengths(&aead, first, second);
    case AEAD_UPDATE_AD: return psa_aead_update_ad(&aead, IN(0));
    case AEAD_UPDATE: return psa_aead_update(&aead, IN(0), OUT(0));
    case AEAD_FINISH: return psa_aead_finish(&aead, OUT(1), OUT(0));
    case AEAD_VERIFY: return psa_aead_verify(&aead, OUT(0), IN(0));
    case AEAD_ABORT: return psa_aead_abort(&aead);
    case MAC_COMPUTE: return psa_mac_compute(key, alg, IN(0), OUT(0));
    case MAC_VERIFY: return psa_mac_verify(key, alg, IN(0), IN(1));
    case MAC_SIGN_SETUP: return psa_mac_sign_setup(&mac, key, alg);
    case MAC_VERIFY_SETUP: return psa_mac_verify_setup(&mac, key, alg);
    case MAC_UPDATE: return psa_mac_update(&mac, IN(0));
    case MAC_SIGN_FINISH: return psa_mac_sign_finish(&mac, OUT(0));
    case MAC_VERIFY_FINISH: return psa_mac_verify_finish(&mac, IN(0));
    case MAC_ABORT: return psa_mac_abort(&mac);
    default: return PSA_ERROR_GENERIC_ERROR;
    }
}

static void serve(void)
{
    uint32_t function = read_hex(8), alg = read_hex(8), first = read_hex(8), second = read_hex(8), shift = read_hex(8);
    size_t room = read_hex(8);
    int is_wiped = 1, is_sound = 1;
    psa_status_t status;
    failing_draw = read_hex(8);
    for (int i = 0; i < 3; i++) {
        in[i].size = read_hex(8);
        in[i].bytes = in[i].size ? start_of(i) : NULL;
        for (size_t at = 0; at < in[i].size; at++)
            in[i].bytes[at] = (uint8_t)read_hex(2);
    }
    for (int i = 0; i < 2; i++) {
        size_t size = i ? 3 : room;
        for (size_t at = 0; at < size + 2 * MARGIN; at++)
            (start_of(3 + i) - MARGIN)[at] = UNWRITTEN;
        out[i] = (buffer){size ? start_of(3 + i) : NULL, size, SIZE_MAX};
    }
    if (shift != APART)
        out[0].bytes = start_of(0) + (int32_t)shift;

    status = call(function, alg, first, second);

    for (int i = 0; i < 2; i++) {
        is_sound &= all_are(start_of(3 + i) - MARGIN, MARGIN, UNWRITTEN);
        is_sound &= all_are(start_of(3 + i) + out[i].size, MARGIN, UNWRITTEN);
        if (out[i].length != SIZE_MAX)
            is_wiped &= !out[i].length && all_are(out[i].bytes, out[i].size, 0);
        else if (!i && room)
            is_wiped = 0;
    }
    print_hex((uint32_t)status, 8);
    print_hex((uint32_t)(is_sound && !taken), 2);
    print_hex((uint32_t)is_wiped, 2);
    for (int i = 0; i < 2; i++)
        for (size_t at = 0; status == PSA_SUCCESS && out[i].length != SIZE_MAX && at < out[i].length; at++)
            print_hex(out[i].bytes[at], 2);
    maskc_console_put('\n');
}

int main(void)
{
    if (psa_crypto_init() != PSA_SUCCESS)
        return 1;
    while (maskc_console_get() == '>') {
        serve();
        maskc_console_get();
    }
    psa_destroy_key(key);
    mbedtls_psa_crypto_free();
    return 0;
}
