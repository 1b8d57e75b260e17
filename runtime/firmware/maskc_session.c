#include "maskc_session.h"
#include "maskc_generator.h"
#include "maskc_port.h"

uint32_t maskc_session_cycles;
static int is_shared; /* sharing that fails leaves shares of zero, which must never serve as the key */

#if MASKC_MASKS_OFF_COMMAND
int maskc_session_masks_are_off;

/* It draws all the same: a generator that has failed stops these runs too. */
static int fill_with_constants(void *context, uint32_t *words, size_t count)
{
    int status = maskc_generator.fill(maskc_generator.context, words, count);
    (void)context;
    while (count--)
        *words++ = MASKC_MASKS_OFF_WORD;
    return status;
}

static const maskc_rng constants = {fill_with_constants, NULL};
#define SOURCE (maskc_session_masks_are_off ? &constants : &maskc_generator)
#else
#define SOURCE (&maskc_generator)
#endif

int maskc_session_share(void)
{
    int status = maskc_generator_start();
    if (status == MASKC_OK)
        status = maskc_target_share(SOURCE);
    is_shared = status == MASKC_OK;
    return status;
}

static int call_in_trigger(const maskc_rng *rng)
{
    uint32_t start;
    int status;
    maskc_port_trigger(1);
    start = maskc_port_cycles();
    status = maskc_target_call(rng);
    maskc_session_cycles = maskc_port_cycles() - start;
    maskc_port_trigger(0);
    return status;
}

int maskc_session_run(void)
{
    int status = is_shared ? MASKC_OK : maskc_session_share();
    if (status == MASKC_OK)
        status = maskc_generator_start();
    if (status == MASKC_OK)
        status = maskc_target_prepare(SOURCE);
    if (status == MASKC_OK)
        status = call_in_trigger(SOURCE);
    if (status == MASKC_OK)
        status = maskc_target_finish(SOURCE);
    if (status != MASKC_OK)
        __builtin_memset(maskc_output, 0, MASKC_OUTPUT_BYTES);
    return status;
}
