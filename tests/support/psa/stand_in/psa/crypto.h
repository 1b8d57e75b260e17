/* The rest of what the quick tests need. The caller is compiled behind bare_core.c, and so needs no declarations. */
#ifndef STAND_IN_CRYPTO_H
#define STAND_IN_CRYPTO_H

#include "crypto_driver_common.h"

typedef char psa_cipher_operation_t, psa_aead_operation_t, psa_mac_operation_t;

#define psa_key_attributes_init() ((psa_key_attributes_t){0, 0, 0})
#define psa_get_key_type(attributes) ((attributes)->type)
#define psa_get_key_bits(attributes) ((attributes)->bits)
#define psa_get_key_lifetime(attributes) ((attributes)->lifetime)
#define psa_set_key_type(attributes, value) ((attributes)->type = (value))
#define psa_set_key_bits(attributes, value) ((attributes)->bits = (value))
#define psa_set_key_lifetime(attributes, value) ((attributes)->lifetime = (value))
#define psa_set_key_algorithm(attributes, value) ((void)(value))
#define psa_set_key_usage_flags(attributes, value) ((void)0)

psa_status_t psa_import_key(const psa_key_attributes_t *, const uint8_t *, size_t, mbedtls_svc_key_id_t *);

#endif
