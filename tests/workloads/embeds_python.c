/* embeds_python CODE: runs the code with libpython, on a thread that Python did not start.
 * The functions are of the stable ABI, and declared here so that any version will do. */
#include <pthread.h>
#include <stddef.h>

void Py_Initialize(void);
void *PyEval_SaveThread(void);
int PyGILState_Ensure(void);
int PyRun_SimpleStringFlags(const char *code, void *flags);

/* Naming these gives a program that is not position-independent its own copies of them. */
extern char PyCode_Type[], _PyRuntime[];
static void *volatile copied;

static void *host_thread(void *code)
{
    PyGILState_Ensure();
    return PyRun_SimpleStringFlags(code, NULL) ? code : NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    void *failure = argv;
    copied = PyCode_Type;
    copied = _PyRuntime;
    Py_Initialize();
    PyEval_SaveThread();
    if (argc == 2 && pthread_create(&thread, NULL, host_thread, argv[1]) == 0)
        pthread_join(thread, &failure);
    return failure != NULL;
}
