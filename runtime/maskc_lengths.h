/* Up to four bytes, little-endian, from `start` within the `limit` bytes at `base + offset`. */
MASKC_IF_USED uint32_t maskc_peek(int *failed, uintptr_t base, size_t offset, uint32_t limit, uint32_t start,
                                  uint32_t size)
{
    const uint8_t *at = (const uint8_t *)(base + offset + start);
    if (!base || start > limit || size > limit - start)
        return *failed = 1, 0;
    if (size == 4)
        return at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
    return size == 2 ? at[0] | (uint32_t)at[1] << 8 : at[0];
}

/* A count that could not be computed is too large. */
MASKC_IF_USED uintptr_t maskc_count(const int *failed, uint32_t count)
{
    return *failed ? UINTPTR_MAX : count;
}
