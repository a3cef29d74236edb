#include "dispatch_names.h"

#include <fnmatch.h>
#include <stddef.h>

/* A trailing * also covers a compiler's clones, such as NAME.cold and NAME.lto_priv.0. */
static const char *const python[] = {"_PyEval_Eval*",
                                     "PyEval_Eval*",
                                     "_PyEval_Vector*",
                                     "_PyEval_Frame*",
                                     "_PyEvalFrame*",
                                     "_PyEval_MakeFrame*",
                                     "_PyFrame_*",
                                     "_TAIL_CALL_*",
                                     "_PyJIT_Entry*",
                                     "*[Vv]ectorcall*",
                                     "*Py*_Call",
                                     "*Py*_Call[._FMNOP]*",
                                     "*Py*_FastCall*",
                                     "_Py_Call*_StackRef*",
                                     "_PyObject_MakeTpCall*",
                                     "_Py_CheckFunctionResult*",
                                     "cfunction_call*",
                                     "cfunction_enter_call*",
                                     "call_function*",
                                     "do_call_core*",
                                     "function_code_fastcall*",
                                     "object_vacall*",
                                     "callmethod*",
                                     "call_method*",
                                     "call_unbound*",
                                     "call_attribute*",
                                     "initialize_locals*",
                                     "clear_thread_frame*",
                                     "frame_dealloc*",
                                     "type_call*",
                                     "slot_*",
                                     "wrap_call*",
                                     "wrap_init*",
                                     "wrapper_call*",
                                     "wrapperdescr_*call*",
                                     "gen_send*",
                                     "gen_iternext*",
                                     "_PyGen_Send*",
                                     "PyGen_am_send*",
                                     "PyIter_Send*",
                                     "run_eval_code_obj*",
                                     "py_trampoline_evaluator*",
                                     NULL};

static const char *const php[] = {"execute_ex*",
                                  "execute_internal*",
                                  "zend_execute",
                                  "zend_execute.*",
                                  "zend_execute_script*",
                                  "ZEND_*_HANDLER*",
                                  "zend_*_helper_SPEC*",
                                  "zend_leave_helper*",
                                  "zend_call_function*",
                                  "zend_call_known_*",
                                  "zend_call_method*",
                                  "_call_user_function_*",
                                  "zend_generator_resume*",
                                  "zend_init_*execute_data*",
                                  "init_func_run_time_cache*",
                                  "zend_vm_*",
                                  NULL};

static const char *const ruby[] = {"vm_*",
                                   "rb_vm_exec*",
                                   "rb_vm_call*",
                                   "rb_vm_invoke*",
                                   "rb_vm_send*",
                                   "rb_vm_opt_send*",
                                   "rb_vm_p*_frame*",
                                   "rb_vm_bh_to_procval*",
                                   "rb_yield*",
                                   "rb_funcall*",
                                   "rb_call0*",
                                   "rb_check_funcall*",
                                   "rb_block_call*",
                                   "rb_iterate*",
                                   "rb_proc_call*",
                                   "rb_iseq_eval*",
                                   "rb_ec_exec_node*",
                                   "rb_obj_call_init*",
                                   "rb_ensure*",
                                   "rb_protect*",
                                   "rb_rescue*",
                                   "rb_vrescue*",
                                   "invoke_block*",
                                   "invoke_iseq_block*",
                                   "invoke_bmethod*",
                                   "*call_cfunc_*",
                                   "setup_parameters_*",
                                   "CALLER_SETUP_ARG*",
                                   "args_setup_*",
                                   "send_internal*",
                                   "yield_under*",
                                   "jit_exec*",
                                   "mjit_exec*",
                                   NULL};

/* Inline caches, such as Builtins_LoadIC_Megamorphic, are work that a script can avoid. */
static const char *const v8[] = {"Builtins_Interpreter*",
                                 "Builtins_Baseline*",
                                 "Builtins_*Handler",
                                 "Builtins_JSEntry*",
                                 "Builtins_JSRunMicrotasksEntry",
                                 "Builtins_CEntry*",
                                 "Builtins_AdaptorWith*",
                                 "Builtins_Call*",
                                 "Builtins_Construct*",
                                 "Builtins_JS*ConstructStub*",
                                 "Builtins_FunctionPrototypeApply",
                                 "Builtins_FunctionPrototypeCall",
                                 "Builtins_ReflectApply",
                                 "Builtins_ResumeGeneratorTrampoline",
                                 "v8::Function::Call*",
                                 "v8::internal::Execution::*",
                                 "v8::internal::(anonymous namespace)::Invoke*",
                                 NULL};

static const char *const java[] = {"JavaCalls::call*", "jni_invoke_*", "[[]call stub]",
                                   "[[]interpreter]",  "[[]adapter]",  NULL};

static const char *const interpreters[] = {
    "python", "python[0-9]*", "libpython*", "php",  "php[0-9]*", "php-fpm*", "php-cgi*",  "libphp*",
    "ruby",   "ruby[0-9]*",   "libruby*",   "node", "nodejs",    "libnode*", "libjvm.so", NULL};

static bool matches_any(const char *name, const char *const *patterns)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, name, 0) == 0)
            return true;
    return false;
}

bool is_dispatch_function(const char *name)
{
    return matches_any(name, python) || matches_any(name, php) || matches_any(name, ruby) ||
           matches_any(name, v8) || matches_any(name, java);
}

bool is_interpreter_file(const char *name)
{
    return matches_any(name, interpreters);
}
