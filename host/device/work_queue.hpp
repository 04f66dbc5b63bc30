#pragma once

#include "device/buffer.hpp"

#include <functional>

namespace kernhost {

/// A buffer that an operation uses and, for a launch, how its address appears in the arguments.
struct Operand {
    enum class Form : std::uint8_t { indirect, pointer, image };

    std::shared_ptr<Buffer> buffer;
    Access access = Access::write;
    Form form = Form::indirect;
    std::size_t argument_offset = 0;
};

/// Host code that gives the stream work of its own, such as TensorRT. It cannot join a graph.
using HostCall = std::function<void()>;

struct Operation {
    std::variant<Command, HostCall> work;
    /// For a Copy, the destination and then the source.
    std::vector<Operand> operands;
    /// For a launch that is being recorded: its kernel is known to reach no memory but the
    /// operands. Copies and fills are judged by their addresses.
    bool uses_only_operands = false;
};

/// Runs `submit` once `stream` has been ordered after other streams' work on the operands.
template <class Submit>
void with_operands(const std::shared_ptr<Stream>& stream, std::span<const Operand> operands,
                   const Submit& submit) {
    for (const auto& operand : operands) operand.buffer->begin_use(stream, operand.access);
    submit();
    for (const auto& operand : operands) operand.buffer->end_use(*stream);
}

/// Where operations go: to a stream, or into a recording that runs later.
class WorkQueue {
public:
    explicit WorkQueue(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}

    [[nodiscard]] const std::shared_ptr<Stream>& stream() const { return stream_; }
    [[nodiscard]] bool recording() const { return recording_ != nullptr; }
    /// Null goes back to running operations.
    void record_into(std::vector<Operation>* recording) { recording_ = recording; }

    void submit(const Operation& operation) const;

private:
    std::shared_ptr<Stream> stream_;
    std::vector<Operation>* recording_ = nullptr;
};

void run_operation(const std::shared_ptr<Stream>& stream, const Operation& operation);

} // namespace kernhost
