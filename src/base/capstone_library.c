#include <symtop/capstone_library.h>

#include <dlfcn.h>
#include <pthread.h>

#define TEXT_OF(number) #number
#define LIBRARY_NAME(major) "libcapstone.so." TEXT_OF(major)

static struct capstone_library functions;
static _Atomic bool was_missed;

static cs_err refuse_to_open(cs_arch arch __attribute__((unused)),
                             cs_mode mode __attribute__((unused)), csh *handle)
{
    *handle = 0;
    return CS_ERR_ARCH;
}

/* Capstone 4 sorts a global table, without a lock, for the first x86 instruction that it decodes.
 */
static void decode_first(void)
{
    csh handle;
    cs_insn *first;
    if (functions.cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
        return;
    functions.cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
    size_t count = functions.cs_disasm(handle, (const uint8_t *)"\x04\x01", 2, 0, 1, &first);
    if (count)
        functions.cs_free(first, count);
    functions.cs_close(&handle);
}

static void load(void)
{
    void *library = dlopen(LIBRARY_NAME(CS_API_MAJOR), RTLD_LAZY);
    bool is_whole = library != NULL;
#define FIND(name) is_whole = is_whole && (functions.name = dlsym(library, #name));
    CAPSTONE_FUNCTIONS(FIND)
    if (is_whole)
        decode_first();
    else
        functions.cs_open = refuse_to_open;
    was_missed = !is_whole;
}

const struct capstone_library *capstone(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return &functions;
}

bool capstone_was_missed(void)
{
    return was_missed;
}
