/* Small programs that draw a wide range of instructions from GCC. Each works on 64 words in place. */
#include <stddef.h>
#include <stdint.h>

#define WORDS 64
#define APART __attribute__((noipa))

static const uint8_t nibbles[16] = {9, 4, 10, 11, 13, 1, 8, 5, 6, 2, 0, 3, 12, 14, 15, 7};
static uint32_t counter = 12345;
static uint16_t histogram[16];

static uint32_t rotate(uint32_t x, unsigned by) { return x << (by & 31) | x >> (-by & 31); }

uint32_t mix(uint32_t *w)
{
    for (unsigned i = 0; i < 3 * WORDS; i++) {
        uint32_t a = w[i % WORDS], b = w[(i + 5) % WORDS], c = w[(i + 17) % WORDS];
        a ^= (rotate(b, 7) & ~c) + (b >> 3 | ~rotate(c, a)) + 0x9e3779b9u;
        w[i % WORDS] = __builtin_bswap32(a) ^ (a & 0x0f0f0f0f) << 4 ^ (uint32_t)__builtin_clz(b | 1);
    }
    return w[0];
}

uint32_t substitute(uint32_t *w)
{
    uint8_t *bytes = (uint8_t *)w;
    int32_t sum = 0;
    for (size_t i = 0; i < 4 * WORDS; i++) {
        bytes[i] = (uint8_t)(nibbles[bytes[i] >> 4] | nibbles[bytes[i] & 15] << 4);
        sum += (int8_t)bytes[i] * (int16_t)++histogram[bytes[i] & 15];
    }
    return (uint32_t)sum + counter++;
}

uint32_t sort(uint32_t *w)
{
    uint32_t moves = 0;
    for (int i = 1; i < WORDS; i++)
        for (int j = i; j > 0 && (int32_t)w[j - 1] > (int32_t)w[j]; j--, moves++) {
            uint32_t moved = w[j];
            w[j] = w[j - 1];
            w[j - 1] = moved;
        }
    return moves;
}

uint32_t wide(uint32_t *w)
{
    uint64_t u = 1;
    int64_t s = -1;
    for (int i = 0; i < WORDS; i += 2) {
        u += (uint64_t)w[i] * w[i + 1];
        s ^= (int64_t)(int32_t)w[i] * (int32_t)w[i + 1] >> (w[i] & 63);
        u = u << (w[i + 1] & 7) ^ u / (w[i] | 1) ^ (s < (int64_t)u);
        w[i] = (uint32_t)u % 1000 + w[i + 1] / (w[i] >> 20 | 1);
        w[i + 1] = (uint32_t)((int32_t)s % (int32_t)(w[i] >> 4 | 2));
    }
    return (uint32_t)(u >> 32);
}

struct fields { unsigned low : 5; signed middle : 11; unsigned high : 16; };

uint32_t interpret(uint32_t *w)
{
    struct fields f = {1, 2, 3};
    int32_t x = 0;
    for (int i = 0; i < WORDS; i++) {
        int32_t v = (int32_t)w[i] >> 4;
        switch (w[i] % 9) {
        case 0: f.low = v & 31; break;
        case 1: f.middle = v >> 17; break;
        case 2: x = v < 0 ? -v : v; break;
        case 3: x = x > 255 ? 255 : x < 0 ? 0 : x; break;
        case 4: x = x < v ? x : v; break;
        case 5: f.high = __builtin_bswap16((uint16_t)v); break;
        case 6: x = (int16_t)x * (int16_t)v; break;
        case 7: x = x > 3 && v < 9; break;
        default: x ^= f.middle + (uint8_t)v;
        }
        w[i] = (uint32_t)x + f.low + f.high;
    }
    return (uint32_t)x;
}

APART static uint32_t fold(const uint32_t *w, unsigned n, uint32_t a, uint32_t b, uint32_t c, uint32_t d)
{
    if (n == 1)
        return *w * a + (b ^ c) - d;
    return fold(w, n / 2, b, c, d, a) * 3 ^ fold(w + n / 2, n / 2, d + 1, a, b, c);
}

struct block { uint32_t word[8]; };

uint32_t recurse(uint32_t *w)
{
    uint32_t (*volatile indirect)(uint32_t *) = mix;
    struct block *blocks = (struct block *)w, first = blocks[0];
    uint32_t folded = fold(w, WORDS, 1, 2, 3, 4) + indirect(w);
    blocks[3] = first;
    return folded;
}
