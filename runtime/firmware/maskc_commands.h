/* The commands that both versions of SimpleSerial carry. docs/reference/firmware.md is their manual. */
#ifndef MASKC_COMMANDS_H
#define MASKC_COMMANDS_H

#include "maskc_build.h"

#define MASKC_LONGEST_PAYLOAD 249
#define MASKC_ANY_SIZE 255
/* An error of the C API goes out with this added, which takes it past the protocol's own. */
#define MASKC_STATUS(status) ((status) == MASKC_OK ? 0 : 0x10 + (status))

typedef struct maskc_command {
    uint8_t letter;
    uint8_t size;                                    /* of its payload, or MASKC_ANY_SIZE */
    int (*serve)(const uint8_t *payload, size_t size); /* returns a MASKC_ status */
} maskc_command;

extern const maskc_command maskc_commands[];
extern const size_t maskc_command_count;

/* Null if there is none. */
const maskc_command *maskc_find_command(int letter);

/* Sends an `r` reply. The protocol defines it. */
void maskc_reply(const uint8_t *payload, size_t size);

#endif
