// Usage: clang_driver CC1_ARGUMENT...
// The part of `clang -cc1` that compiles one preprocessed file to an x86-64 object.
#include <clang/CodeGen/CodeGenAction.h>
#include <clang/Frontend/CompilerInstance.h>
#include <llvm/Passes/PassPlugin.h>
#include <llvm/Support/TargetSelect.h>

// Debian's archives refer to Polly but do not ship it.
llvm::PassPluginLibraryInfo getPollyPluginInfo()
{
    return {LLVM_PLUGIN_API_VERSION, "Polly", "", [](llvm::PassBuilder &) {}};
}

int main(int argc, const char **argv)
{
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    llvm::InitializeNativeTargetAsmParser();

    clang::CompilerInstance compiler;
    compiler.createDiagnostics();
    llvm::ArrayRef<const char *> arguments(argv + 1, argv + argc);
    if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), arguments,
                                                   compiler.getDiagnostics()))
        return 2;
    clang::EmitObjAction action;
    return compiler.ExecuteAction(action) ? 0 : 1;
}
