#include "device/work_queue.hpp"

namespace kernhost {

void WorkQueue::submit(const Operation& operation) const {
    if (recording_ != nullptr) {
        recording_->push_back(operation);
    } else {
        run_operation(stream_, operation);
    }
}

void run_operation(const std::shared_ptr<Stream>& stream, const Operation& operation) {
    with_operands(stream, operation.operands, [&] {
        if (const auto* command = std::get_if<Command>(&operation.work)) {
            stream->submit(*command);
        } else {
            std::get<HostCall>(operation.work)();
        }
    });
}

} // namespace kernhost
