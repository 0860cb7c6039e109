/* Opening the TLS module. */
#include "lib/base/file.h"
#include "lib/tls/tls.h"

#include <dlfcn.h>

const struct tls_module *tls_module(struct error *err)
{
    static const struct tls_module *module;
    if (module)
        return module;
    AUTO_FREE char *path = install_path("libexec/hutch/hutch-tls.so");
    void *library = dlopen(path, RTLD_NOW);
    module = library ? dlsym(library, TLS_MODULE_SYMBOL) : NULL;
    if (!module) {
        fail(err, ERR_UNAVAILABLE, "cannot load Hutch's TLS module: %s", dlerror());
        error_hint(err, "it needs OpenSSL 3; if Hutch was upgraded, stop the sandbox and start it again");
    }
    return module;
}
