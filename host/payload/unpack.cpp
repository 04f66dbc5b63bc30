#include "payload/archive.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <climits>
#include <cstring>
#include <memory>

namespace kernhost::payload {
namespace {

static_assert(std::endian::native == std::endian::little, "headers are stored as they lie");

class Decompressor {
public:
    explicit Decompressor(std::string_view archive) : input_{archive.data(), archive.size(), 0} {}

    bool at_end() {
        while (pending_.empty() && (input_.pos < input_.size || inside_frame_)) refill();
        return pending_.empty();
    }

    /// At least one byte and at most `limit`; valid until the next call.
    std::string_view some(std::size_t limit) {
        if (at_end()) throw DamageError("an entry is cut short");
        const auto bytes = pending_.substr(0, limit);
        pending_.remove_prefix(bytes.size());
        return bytes;
    }

    std::string exactly(std::size_t size) {
        std::string bytes;
        while (bytes.size() < size) bytes += some(size - bytes.size());
        return bytes;
    }

private:
    void refill() {
        ZSTD_outBuffer output{buffer_.data(), buffer_.size(), 0};
        const auto result = ZSTD_decompressStream(context_.get(), &output, &input_);
        if (ZSTD_isError(result) != 0) {
            throw DamageError("zstd says: {}", std::string_view(ZSTD_getErrorName(result)));
        }
        inside_frame_ = result != 0;
        if (inside_frame_ && output.pos == 0 && input_.pos == input_.size) {
            throw DamageError("the archive is cut short");
        }
        pending_ = {buffer_.data(), output.pos};
    }

    std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(),
                                                                  &ZSTD_freeDCtx};
    ZSTD_inBuffer input_;
    std::vector<char> buffer_ = std::vector<char>(std::size_t{1} << 20);
    std::string_view pending_;
    bool inside_frame_ = false;
};

bool stays_inside(std::string_view name) {
    if (name.empty() || name.ends_with('/') || name.find('\0') != std::string_view::npos) {
        return false;
    }
    return std::ranges::none_of(split(name, '/'), [](const std::string& part) {
        return part.empty() || part == "." || part == "..";
    });
}

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

void make_folders(fs::path path, const fs::path& relative) {
    for (const auto& name : relative) {
        path /= name;
        if (mkdir(path.c_str(), 0755) == 0) {
            chmod(path.c_str(), 0755);
        } else if (errno != EEXIST) {
            throw_errno();
        }
    }
}

void write_entry(Decompressor& stream, const EntryHeader& header, const fs::path& path) {
    const mode_t mode = header.executable != 0 ? 0755 : 0644;
    const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    if (!file && errno == EEXIST) throw DamageError("{} is there twice", path.filename().string());
    if (!file) throw_errno();
    fchmod(file.get(), mode); // Whatever the umask.
    for (auto left = header.size; left > 0;) {
        auto bytes = stream.some(left);
        left -= bytes.size();
        while (!bytes.empty()) {
            const auto count = write(file.get(), bytes.data(), bytes.size());
            if (count < 0 && errno != EINTR) throw_errno();
            if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
        }
    }
}

} // namespace

std::uint64_t unpacked_size(std::string_view archive) {
    std::uint64_t total = 0;
    while (!archive.empty()) {
        const auto contents = ZSTD_getFrameContentSize(archive.data(), archive.size());
        const auto frame = ZSTD_findFrameCompressedSize(archive.data(), archive.size());
        if (contents >= ZSTD_CONTENTSIZE_ERROR || ZSTD_isError(frame) != 0) break;
        total += contents;
        archive.remove_prefix(frame);
    }
    return total;
}

void unpack_archive(std::string_view archive, const fs::path& folder) {
    Decompressor stream(archive);
    fs::path last_parent;
    for (std::size_t entries = 0; !stream.at_end(); ++entries) {
        if (entries == max_entries) throw DamageError("it holds more than {} files", max_entries);
        EntryHeader header{};
        std::memcpy(&header, stream.exactly(sizeof header).data(), sizeof header);
        if (header.name_size >= PATH_MAX) throw DamageError("an entry's name is too long");
        const auto name = stream.exactly(header.name_size);
        if (!stays_inside(name)) throw DamageError("the entry '{}' has an unsafe name", name);
        if (auto parent = fs::path(name).parent_path(); parent != last_parent) {
            make_folders(folder, parent);
            last_parent = std::move(parent);
        }
        write_entry(stream, header, folder / name);
    }
}

} // namespace kernhost::payload
