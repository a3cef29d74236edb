# musl's threads get 128 KB of stack, unless the program's header asks for more.
ifneq ($(findstring musl,$(CC) $(shell $(CC) -dumpmachine 2>/dev/null)),)
override CPPFLAGS += -include src/base/musl.h
override LDFLAGS += -Wl,-z,stack-size=8388608
endif
