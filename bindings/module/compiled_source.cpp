#include "bindings/module/compiled_source.hpp"

namespace kernhost::python {

CompiledModule compile_with(const Compiler& compiler, const KernelSource& source,
                            const std::shared_ptr<Snapshot>& snapshot) {
    if (!snapshot) return compiler.compile(source);
    return compiler.compile(source, [&](const fs::path& file) -> std::optional<std::string> {
        const auto text = snapshot->find(file);
        return text ? std::optional(*text) : std::nullopt;
    });
}

CompiledSource::CompiledSource(std::shared_ptr<Context> context, KernelSource source,
                               std::shared_ptr<Snapshot> snapshot)
    : context_(std::move(context)), source_(std::move(source)), snapshot_(std::move(snapshot)) {
    if (const auto& target = context_->checked_target) {
        compiled_ = compile_with(*target, source_, snapshot_);
    } else {
        load();
    }
}

CompiledSource::CompiledSource(std::shared_ptr<Context> context, CompiledModule compiled)
    : context_(std::move(context)), compiled_(std::move(compiled)),
      module_(context_->device().load_module(compiled_.image)) {
    compiled_.image.clear();
}

Module& CompiledSource::module() {
    if (!module_) load();
    return *module_;
}

std::shared_ptr<const Kernel> CompiledSource::kernel(std::size_t index) {
    auto& loaded = module(); // Loading comes first, as it may change the symbol.
    return loaded.kernel(compiled_.kernels.at(index).symbol);
}

void CompiledSource::load() {
    auto made = compile_with(context_->compiler, source_, snapshot_);
    module_ = context_->device().load_module(made.image);
    if (compiled_.kernels.empty()) compiled_ = made;
    for (auto& known : compiled_.kernels) {
        for (const auto& fresh : made.kernels) {
            if (context_->checked_target && fresh.name == known.name) known.symbol = fresh.symbol;
        }
    }
    compiled_.image.clear();
}

} // namespace kernhost::python
