/* For the quick tests, which have no Mbed TLS: those types and values of the PSA Crypto API that the driver uses. */
#ifndef STAND_IN_DRIVER_COMMON_H
#define STAND_IN_DRIVER_COMMON_H

#include <stddef.h>
#include <stdint.h>

typedef int32_t psa_status_t;
typedef uint16_t psa_key_type_t;
typedef uint32_t psa_algorithm_t, psa_key_location_t, mbedtls_svc_key_id_t;
typedef struct {
    psa_key_type_t type;
    size_t bits;
    uint32_t lifetime;
} psa_key_attributes_t;

enum {
    PSA_SUCCESS = 0,
    PSA_ERROR_GENERIC_ERROR = -132,
    PSA_ERROR_NOT_PERMITTED = -133,
    PSA_ERROR_NOT_SUPPORTED = -134,
    PSA_ERROR_INVALID_ARGUMENT = -135,
    PSA_ERROR_BAD_STATE = -137,
    PSA_ERROR_BUFFER_TOO_SMALL = -138,
    PSA_ERROR_INSUFFICIENT_ENTROPY = -148,
    PSA_ERROR_INVALID_SIGNATURE = -149,
    PSA_ERROR_INVALID_PADDING = -150,
    PSA_ERROR_CORRUPTION_DETECTED = -151,
    PSA_ERROR_DATA_INVALID = -153
};

#define PSA_MAX_KEY_BITS 0xfff8
#define PSA_KEY_PERSISTENCE_VOLATILE 0
#define PSA_KEY_LIFETIME_FROM_PERSISTENCE_AND_LOCATION(persistence, location) ((location) << 8 | (persistence))
#define PSA_KEY_LIFETIME_GET_LOCATION(lifetime) ((lifetime) >> 8)

#define PSA_ALG_CBC_NO_PADDING 0x04404000u
#define PSA_ALG_CBC_PKCS7 0x04404100u
#define PSA_ALG_CCM 0x05500100u
#define PSA_ALG_CMAC 0x03c00200u
#define PSA_ALG_IS_MAC(alg) ((alg) >> 24 == 3)
#define PSA_ALG_IS_CIPHER(alg) ((alg) >> 24 == 4)
#define PSA_ALG_IS_AEAD(alg) ((alg) >> 24 == 5)
#define PSA_ALG_IS_WILDCARD(alg) (!PSA_ALG_IS_CIPHER(alg) && (alg) & 0x8000)
#define PSA_ALG_AEAD_GET_TAG_LENGTH(alg) ((alg) >> 16 & 63)
#define PSA_ALG_FULL_LENGTH_MAC(alg) ((alg) & 0xffc07fff)
#define PSA_ALG_AEAD_WITH_SHORTENED_TAG(alg, length) (PSA_ALG_FULL_LENGTH_MAC(alg) | (length) << 16)
#define PSA_MAC_LENGTH(type, bits, alg) ((void)(type), (alg) >> 16 & 63 ? (alg) >> 16 & 63 : 16)

#endif
