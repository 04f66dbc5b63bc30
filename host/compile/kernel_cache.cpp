#include "compile/kernel_cache.hpp"

#include "compile/module_format.hpp"
#include "core/error.hpp"
#include "core/log.hpp"
#include "core/whole_number.hpp"

#include <algorithm>

namespace kernhost {
namespace {

constexpr std::string_view entry_extension = ".module";
constexpr std::uint32_t default_limit_megabytes = 256;
constexpr std::chrono::hours abandoned_after{1};

struct Entry {
    fs::path path;
    std::uintmax_t size;
    fs::file_time_type last_used;
};

/// The entries, once what killed writers left behind is removed. Files may vanish meanwhile.
std::vector<Entry> tidied_entries(const fs::path& folder) {
    std::vector<Entry> entries;
    const auto now = fs::file_time_type::clock::now();
    for (const auto& file : fs::directory_iterator(folder)) {
        std::error_code gone;
        const auto written = file.last_write_time(gone);
        const auto size = gone ? 0 : file.file_size(gone);
        if (gone) continue;
        if (file.path().extension() == entry_extension) {
            entries.push_back({.path = file.path(), .size = size, .last_used = written});
        } else if (file.path().filename().native().starts_with(".partial-") &&
                   now - written > abandoned_after) {
            fs::remove(file.path(), gone);
        }
    }
    return entries;
}

} // namespace

KernelCache::KernelCache(fs::path folder, std::uintmax_t limit_bytes)
    : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}

fs::path KernelCache::path_of(const std::string& key) const {
    return folder_ / (key + std::string(entry_extension));
}

std::optional<CompiledModule> KernelCache::find(const std::string& key) const {
    const auto path = path_of(key);
    std::error_code ignored;
    if (limit_bytes_ == 0 || !fs::is_regular_file(path, ignored)) return std::nullopt;
    try {
        auto module = deserialised_module(read_file(path));
        if (!module) log::debug("{}: damaged, so its source is compiled again", path.string());
        // Access times are often not kept, so the time of writing stands for the last use.
        fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
        return module;
    } catch (const Error& error) {
        log::debug("kernel cache: {}", std::string_view(error.what()));
        return std::nullopt;
    }
}

void KernelCache::store(const std::string& key, const CompiledModule& module) const {
    const auto bytes = serialised(module);
    if (bytes.size() > limit_bytes_) return;
    try {
        // Entries are code that will be run, so others may not write here, whatever the umask.
        if (fs::create_directories(folder_)) {
            fs::permissions(folder_, fs::perms::group_write | fs::perms::others_write,
                            fs::perm_options::remove);
        }
        write_file_atomically(path_of(key), bytes);
        fs::permissions(path_of(key), fs::perms::group_write | fs::perms::others_write,
                        fs::perm_options::remove);
        sweep();
    } catch (const std::runtime_error& error) {
        log::debug("kernel cache: {}", std::string_view(error.what()));
    }
}

void KernelCache::sweep() const {
    auto entries = tidied_entries(folder_);
    std::ranges::sort(entries, std::greater{}, &Entry::last_used);
    std::uintmax_t total = 0;
    for (const auto& entry : entries) {
        total += entry.size;
        std::error_code gone;
        if (total > limit_bytes_) fs::remove(entry.path, gone);
    }
}

std::uintmax_t kernel_cache_limit() {
    const auto text = environment_variable("KERNHOST_CACHE_MB");
    const auto megabytes =
        text ? parse_whole_number<std::uint32_t>(*text) : default_limit_megabytes;
    if (!megabytes) {
        throw InputError("KERNHOST_CACHE_MB={} is not a whole number of megabytes",
                         text.value_or(""));
    }
    return std::uintmax_t{*megabytes} << 20;
}

} // namespace kernhost
