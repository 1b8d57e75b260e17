/* Gives the bytes of a key buffer, and puts `new_bytes` in their place if there are any. */
psa_status_t swap_key_buffer(mbedtls_svc_key_id_t key, const uint8_t *new_bytes, size_t new_length, uint8_t *old,
    size_t old_size, size_t *old_length);
