/* Masked C as people write it, for the checker to judge at each level of optimisation. */

#include <stddef.h>
#include <stdint.h>

#define KEEP(x) __asm__ volatile("" : "+r"(x))

struct source {
    int (*fill)(void *context, uint32_t *words, size_t count);
    void *context;
};

static inline void multiply(int shares, uint32_t *c, const uint32_t *a, const uint32_t *b, const uint32_t *r)
{
    for (int i = 0; i < shares; i++) c[i] = a[i] & b[i];
    for (int i = 0; i < shares; i++) {
        for (int j = i + 1; j < shares; j++, r++) {
            uint32_t sum = *r ^ (a[i] & b[j]);
            KEEP(sum);
            sum ^= a[j] & b[i];
            KEEP(sum);
            c[i] ^= *r;
            c[j] ^= sum;
        }
    }
}

void isw2(uint32_t *c, const uint32_t *a, const uint32_t *b, const uint32_t *r) { multiply(2, c, a, b, r); }

int isw3(uint32_t *c, const uint32_t *a, const uint32_t *b, const struct source *source)
{
    uint32_t r[3];
    if (source->fill(source->context, r, 3)) return 1;
    multiply(3, c, a, b, r);
    return 0;
}

void isw2_swapped(uint32_t *c, const uint32_t *a, const uint32_t *b, const uint32_t *r)
{
    uint32_t sum = (a[0] & b[1]) ^ (a[1] & b[0]);
    KEEP(sum);
    c[0] = (a[0] & b[0]) ^ *r;
    c[1] = (a[1] & b[1]) ^ (sum ^ *r);
}

/* GF(16) modulo x^4 + x + 1. The logarithm of zero sends any sum to a zero. */
static const uint8_t logarithm[16] = {30, 0, 1, 4, 2, 8, 5, 10, 3, 14, 9, 7, 6, 13, 11, 12};
static const uint8_t power[61] = {1, 2, 4, 8, 3, 6, 12, 11, 5, 10, 7, 14, 15, 13, 9,
                                  1, 2, 4, 8, 3, 6, 12, 11, 5, 10, 7, 14, 15, 13, 9};

static inline uint32_t times(uint32_t x, uint32_t y) { return power[logarithm[x & 15] + logarithm[y & 15]]; }

static inline void cube(uint32_t *c, const uint32_t *x, uint32_t refresh, uint32_t r)
{
    uint32_t y0 = times(x[0], x[0]) ^ refresh, y1 = times(x[1], x[1]) ^ refresh;
    uint32_t sum = r ^ times(x[0], y1);
    KEEP(sum);
    sum ^= times(x[1], y0);
    KEEP(sum);
    c[0] = times(x[0], y0) ^ r;
    c[1] = times(x[1], y1) ^ sum;
}

void cube_refreshed(uint32_t *c, const uint32_t *x, const uint32_t *r) { cube(c, x, r[0], r[1]); }
void cube_unrefreshed(uint32_t *c, const uint32_t *x, const uint32_t *r) { cube(c, x, 0, r[1]); }
