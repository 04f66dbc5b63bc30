#pragma once

#include "core/shared_library.hpp"

#include <mosquitto.h>

namespace kernhost {

/// libmosquitto, loaded on first use: it brings OpenSSL, which other runs need not map.
struct Mosquitto {
    /// Throws Error.
    static const Mosquitto& get();

    SharedLibrary library{"libmosquitto.so.1"};

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a member.
#define KERNHOST_IMPORT(name)                                                                      \
    decltype(mosquitto_##name)* name =                                                             \
        library.required<decltype(mosquitto_##name)>("mosquitto_" #name)
    decltype(mosquitto_new)* create = library.required<decltype(mosquitto_new)>("mosquitto_new");
    KERNHOST_IMPORT(lib_init);
    KERNHOST_IMPORT(destroy);
    KERNHOST_IMPORT(int_option);
    KERNHOST_IMPORT(username_pw_set);
    KERNHOST_IMPORT(tls_set);
    KERNHOST_IMPORT(connect_callback_set);
    KERNHOST_IMPORT(publish_v5_callback_set);
    KERNHOST_IMPORT(log_callback_set);
    KERNHOST_IMPORT(connect);
    KERNHOST_IMPORT(disconnect);
    KERNHOST_IMPORT(publish);
    KERNHOST_IMPORT(pub_topic_check);
    KERNHOST_IMPORT(validate_utf8);
    KERNHOST_IMPORT(socket);
    KERNHOST_IMPORT(want_write);
    KERNHOST_IMPORT(loop_read);
    KERNHOST_IMPORT(loop_write);
    KERNHOST_IMPORT(loop_misc);
    KERNHOST_IMPORT(strerror);
    KERNHOST_IMPORT(connack_string);
    KERNHOST_IMPORT(reason_string);
#undef KERNHOST_IMPORT
    // NOLINTEND(bugprone-macro-parentheses)
};

inline const Mosquitto& Mosquitto::get() {
    static const Mosquitto loaded = [] {
        Mosquitto made;
        made.lib_init();
        return made;
    }();
    return loaded;
}

} // namespace kernhost
