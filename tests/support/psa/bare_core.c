/* The PSA API with nothing behind it but the driver: it checks no argument and aborts nothing, so every status is the
 * driver's own. It has two keys, and one operation of each family. */
#include <psa/crypto.h>

#include "bare_core.h"
#include "d_psa.h"

static struct {
    psa_key_attributes_t attributes;
    uint32_t words[2048];
    size_t length;
} slots[2];
static d_psa_operation_t own_cipher, own_aead, own_mac;

#define BYTES(id) (uint8_t *)slots[id].words
#define KEY &slots[key].attributes, BYTES(key), slots[key].length
#define ID mbedtls_svc_key_id_t key
#define KEYED ID, psa_algorithm_t alg
#define INPUT(name) const uint8_t *name, size_t name##_length
#define OUTPUT(name) uint8_t *name, size_t name##_size, size_t *name##_length
#define PASS_IN(name) name, name##_length
#define PASS_OUT(name) name, name##_size, name##_length

psa_status_t psa_crypto_init(void) { return PSA_SUCCESS; }
void mbedtls_psa_crypto_free(void) {}
psa_status_t psa_destroy_key(ID) { return (void)key, PSA_SUCCESS; }

psa_status_t psa_import_key(const psa_key_attributes_t *attributes, INPUT(data), mbedtls_svc_key_id_t *key)
{
    size_t bits;
    psa_status_t status =
        d_psa_opaque_import_key(attributes, PASS_IN(data), BYTES(0), sizeof slots->words, &slots->length, &bits);
    slots->attributes = *attributes;
    psa_set_key_bits(&slots->attributes, bits);
    *key = 0;
    return status;
}

psa_status_t psa_copy_key(ID, const psa_key_attributes_t *attributes, mbedtls_svc_key_id_t *to)
{
    (void)attributes;
    *to = !key;
    slots[*to].attributes = slots[key].attributes;
    return d_psa_opaque_copy_key(KEY, BYTES(*to), slots[key].length, &slots[*to].length);
}

psa_status_t swap_key_buffer(ID, INPUT(new_bytes), OUTPUT(old))
{
    *old_length = slots[key].length;
    for (size_t i = 0; i < slots[key].length && i < old_size; i++)
        old[i] = (BYTES(key))[i];
    for (size_t i = 0; i < new_bytes_length; i++)
        (BYTES(key))[i] = new_bytes[i];
    if (new_bytes_length)
        slots[key].length = new_bytes_length;
    return PSA_SUCCESS;
}

psa_status_t psa_cipher_encrypt(KEYED, INPUT(input), OUTPUT(output))
{
    static const uint8_t iv[16] = {1, 2, 3};
    size_t taken = output_size < sizeof iv ? output_size : sizeof iv;
    psa_status_t status = taken < sizeof iv ? PSA_ERROR_BUFFER_TOO_SMALL
        : d_psa_opaque_cipher_encrypt(KEY, alg, iv, sizeof iv, PASS_IN(input), output + taken,
            output_size - taken, output_length);
    for (size_t i = 0; i < taken; i++)
        output[i] = status == PSA_SUCCESS ? iv[i] : 0;
    *output_length = status == PSA_SUCCESS ? *output_length + taken : 0;
    return status;
}

#define WHOLE(name, parameters, ...) \
    psa_status_t psa_##name parameters { return d_psa_opaque_##name(KEY, __VA_ARGS__); }

WHOLE(export_key, (ID, OUTPUT(data)), PASS_OUT(data))
WHOLE(cipher_decrypt, (KEYED, INPUT(text), OUTPUT(output)), alg, PASS_IN(text), PASS_OUT(output))
WHOLE(aead_encrypt, (KEYED, INPUT(nonce), INPUT(aad), INPUT(text), OUTPUT(output)),
    alg, PASS_IN(nonce), PASS_IN(aad), PASS_IN(text), PASS_OUT(output))
WHOLE(aead_decrypt, (KEYED, INPUT(nonce), INPUT(aad), INPUT(text), OUTPUT(output)),
    alg, PASS_IN(nonce), PASS_IN(aad), PASS_IN(text), PASS_OUT(output))
WHOLE(mac_compute, (KEYED, INPUT(text), OUTPUT(tag)), alg, PASS_IN(text), PASS_OUT(tag))
WHOLE(mac_verify, (KEYED, INPUT(text), INPUT(tag)), alg, PASS_IN(text), PASS_IN(tag))

/* After an error or a last call, anything left in the operation turns the status into one that no test expects. */
static psa_status_t checked(const d_psa_operation_t *operation, int is_last, psa_status_t status)
{
    for (size_t i = 0; (is_last || status != PSA_SUCCESS) && i < sizeof *operation; i++)
        if (((const uint8_t *)operation)[i])
            return PSA_ERROR_GENERIC_ERROR;
    return status;
}

#define LIST(...) __VA_ARGS__
#define PART(family, name, is_last, parameters, arguments) \
    psa_status_t psa_##family##_##name(psa_##family##_operation_t *unused, LIST parameters) \
    { return (void)unused, \
        checked(&own_##family, is_last, d_psa_opaque_##family##_##name(&own_##family, LIST arguments)); }
#define SETUP(family, name) PART(family, name, 0, (KEYED), (KEY, alg))
#define FEED(family, name, is_last) PART(family, name, is_last, (INPUT(input)), (PASS_IN(input)))
#define ABORT(family) \
    psa_status_t psa_##family##_abort(psa_##family##_operation_t *unused) \
    { return (void)unused, checked(&own_##family, 1, d_psa_opaque_##family##_abort(&own_##family)); }

SETUP(cipher, encrypt_setup)
SETUP(cipher, decrypt_setup)
FEED(cipher, set_iv, 0)
PART(cipher, update, 0, (INPUT(input), OUTPUT(output)), (PASS_IN(input), PASS_OUT(output)))
PART(cipher, finish, 1, (OUTPUT(output)), (PASS_OUT(output)))
ABORT(cipher)

SETUP(aead, encrypt_setup)
SETUP(aead, decrypt_setup)
FEED(aead, set_nonce, 0)
PART(aead, set_lengths, 0, (size_t aad, size_t text), (aad, text))
FEED(aead, update_ad, 0)
PART(aead, update, 0, (INPUT(input), OUTPUT(output)), (PASS_IN(input), PASS_OUT(output)))
PART(aead, finish, 1, (OUTPUT(output), OUTPUT(tag)), (PASS_OUT(output), PASS_OUT(tag)))
PART(aead, verify, 1, (OUTPUT(output), INPUT(tag)), (PASS_OUT(output), PASS_IN(tag)))
ABORT(aead)

SETUP(mac, sign_setup)
SETUP(mac, verify_setup)
FEED(mac, update, 0)
PART(mac, sign_finish, 1, (OUTPUT(tag)), (PASS_OUT(tag)))
FEED(mac, verify_finish, 1)
ABORT(mac)
