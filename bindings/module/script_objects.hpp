#pragma once

#include "bindings/module/scope.hpp"

// The host's objects as scripts hold them.

namespace kernhost::python {

/// Tells the buffer's lane that a script can still see it.
class Hold {
public:
    explicit Hold(std::shared_ptr<Buffer> buffer) : buffer_(std::move(buffer)) {
        buffer_->add_holder();
    }
    Hold(const Hold& other) : Hold(other.buffer_) {}
    Hold& operator=(const Hold&) = delete;
    ~Hold() { buffer_->remove_holder(); }

private:
    std::shared_ptr<Buffer> buffer_;
};

/// kh.Array
struct ScriptArray {
    ScriptArray(std::shared_ptr<Context> owner, Array array, bool is_read_only = false)
        : context(std::move(owner)), view(std::move(array)), read_only(is_read_only),
          hold(view.buffer) {}

    [[nodiscard]] ScriptArray with_view(Array other) const {
        return {context, std::move(other), read_only};
    }

    std::shared_ptr<Context> context;
    Array view;
    bool read_only;
    Hold hold;
};

/// kh.Image
struct ScriptImage {
    ScriptImage(std::shared_ptr<Context> owner, Image picture)
        : context(std::move(owner)), image(std::move(picture)), hold(image.buffer) {}

    std::shared_ptr<Context> context;
    Image image;
    Hold hold;
};

/// kh.ImageTable
struct ScriptImageTable {
    ScriptArray descriptors;
    std::vector<ScriptImage> images;
};

/// kh.Stream
struct ScriptStream {
    std::shared_ptr<Stream> stream;
};

/// A stage's way to its batch. kh.Frame and kh.Batch are built on it in Python.
struct BatchHandle {
    /// Raises once the stage has returned.
    [[nodiscard]] Batch& get() const;

    std::shared_ptr<Context> context;
    Batch* batch = nullptr;
    /// Keeps a batch that belongs to no pipeline alive.
    std::shared_ptr<void> owner;
    bool touched_meta = false;
};

/// Raises TypeError unless both are on one device.
void require_same_device(const Context& wanted, const Context& given, std::string_view what);

} // namespace kernhost::python
