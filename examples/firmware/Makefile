# make [FLOAT=soft|hard] [RNG=hardware|test]
CIPHER ?= skinny
MASKC_FLAGS ?= --order 1
FLOAT ?= soft
RNG ?= hardware

BUILD := build/$(FLOAT)-$(RNG)
MASKED := $(BUILD)/masked
CC := arm-none-eabi-gcc
CFLAGS := -mcpu=cortex-m4 -mthumb -mfloat-abi=$(FLOAT) -mfpu=fpv4-sp-d16 -ffreestanding -O2
CFLAGS += -Wall -Wextra -Werror -ffunction-sections -fdata-sections
CFLAGS += $(if $(filter test,$(RNG)),-DTEST_RNG)
LDFLAGS := -nostdlib -T stm32f405.ld -Wl,--gc-sections -Wl,-z,noexecstack

$(BUILD)/firmware.elf: main.c board.c board.h stm32f405.ld $(MASKED)/skinny.h
	$(CC) $(CFLAGS) -I$(MASKED) main.c board.c $(MASKED)/*.c $(MASKED)/*.S $(LDFLAGS) -lgcc -o $@

# Make cannot see a change of flags or of a file that the cipher uses, so maskc always runs. Its cache makes that quick.
$(MASKED)/skinny.h: always
	maskc compile $(CIPHER) --name skinny $(MASKC_FLAGS) --board stm32f405 --rng $(RNG) --require-proof -o $(MASKED)

.PHONY: always
