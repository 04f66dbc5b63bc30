#include "compile/cpu/diagnostics.hpp"

#include "compile/cpu/unsupported.hpp"
#include "core/text.hpp"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <sstream>

namespace kernhost::cpu {
namespace {

constexpr auto npos = std::string_view::npos;

struct Diagnostic {
    std::string file;
    long line = 0;
    /// "error", "warning" or "note".
    std::string severity;
    std::string message;
};

/// A text of the unit, which starts with `#line NUMBER "FILE"`.
struct Source {
    explicit Source(const std::string& text) {
        // Forced includes come before the source, each under the same directive.
        std::istringstream stream(text.substr(text.rfind(text.substr(0, text.find('\n') + 1))));
        std::string directive;
        stream >> directive >> first_line >> std::quoted(file);
        std::getline(stream, directive);
        for (std::string line; std::getline(stream, line);) lines.push_back(line);
    }

    std::string file;
    long first_line = 1;
    std::vector<std::string> lines;
};

/// Takes ":NUMBER" off the end.
std::optional<long> take_number(std::string_view& place) {
    const auto colon = place.find_last_not_of("0123456789");
    if (colon == npos || colon + 1 == place.size() || place[colon] != ':') return std::nullopt;
    long number = 0;
    std::from_chars(place.data() + colon + 1, place.data() + place.size(), number);
    place = place.substr(0, colon);
    return number;
}

/// Columns are dropped: they count in the text after macro expansion.
std::optional<Diagnostic> parsed(std::string_view line) {
    struct Form {
        std::string_view separator;
        std::string_view severity;
        std::string_view lead;
    };
    if (line.starts_with(' ')) return std::nullopt;
    for (const auto& form : {Form{": fatal error: ", "error", ""}, Form{": error: ", "error", ""},
                             Form{": warning: ", "warning", ""}, Form{": note: ", "note", ""},
                             Form{":   required from here", "note", "required from here"}}) {
        const auto at = line.find(form.separator);
        if (at == npos) continue;
        auto place = line.substr(0, at);
        const auto last = take_number(place);
        if (!last) continue;
        const auto number = take_number(place).value_or(*last);
        return Diagnostic{
            .file = std::string(place),
            .line = number,
            .severity = std::string(form.severity),
            .message = formatted("{}{}", form.lead, line.substr(at + form.separator.size()))};
    }
    return std::nullopt;
}

std::string explained(const std::string& message) {
    std::string header;
    if (message.ends_with(": No such file or directory")) {
        header = message.substr(0, message.rfind(':'));
    } else if (message.starts_with('\'') && message.ends_with("' file not found")) {
        header = message.substr(1, message.rfind('\'') - 1);
    } else {
        return message;
    }
    return refusal_of_header(header).value_or(
        formatted("cannot open source file \"{}\": includes are looked for beside the including "
                  "file and in the include folders; the host's own headers cannot be used in "
                  "kernels",
                  header));
}

/// GNU ld says "undefined reference to `f()'", and lld "undefined symbol: f()".
std::optional<std::string> undefined_symbol(std::string_view line) {
    for (const std::string_view lead : {"undefined reference to ", "undefined symbol: "}) {
        if (const auto at = line.find(lead); at != npos) {
            auto name = line.substr(at + lead.size());
            if (name.ends_with('\'')) name = name.substr(1, name.size() - 2);
            return std::string(name);
        }
    }
    return std::nullopt;
}

class Report {
public:
    Report(const TranslationUnit& unit, std::string_view scratch_folder)
        : scratch_folder_(scratch_folder) {
        sources_.emplace_back(unit.text);
        for (const auto& [name, text] : unit.headers) sources_.emplace_back(text);
    }

    void add(std::string_view line) {
        if (const auto name = undefined_symbol(line)) {
            add_unplaced(formatted("'{}' is declared but never defined", *name));
        } else if (const auto diagnostic = parsed(line)) {
            add(*diagnostic);
        }
    }

    /// An error in generated code usually follows from one in the user's, which says more.
    [[nodiscard]] std::string text() const {
        auto lines = placed_;
        if (!has_placed_error_) lines.insert(lines.begin(), unplaced_.begin(), unplaced_.end());
        return joined(lines, "\n");
    }

private:
    void add(const Diagnostic& diagnostic) {
        const bool is_error = diagnostic.severity == "error";
        if (diagnostic.file.starts_with(generated_file_prefix)) {
            if (!is_error || diagnostic.file == last_generated_file_) return;
            last_generated_file_ = diagnostic.file;
            add_unplaced(formatted("cannot compile the kernel '{}'{}",
                                   diagnostic.file.substr(generated_file_prefix.size()),
                                   cause_of(diagnostic)));
        } else if (diagnostic.file.starts_with(scratch_folder_)) {
            if (is_error && last_generated_file_.empty()) {
                add_unplaced("a built-in function or type is misused" + cause_of(diagnostic));
            }
        } else if (is_error || !mentions_internals(diagnostic)) {
            add_placed(diagnostic);
        }
    }

    void add_placed(const Diagnostic& diagnostic) {
        has_placed_error_ = has_placed_error_ || diagnostic.severity == "error";
        auto entry = formatted("{}:{}: {}: {}", diagnostic.file, diagnostic.line,
                               diagnostic.severity, explained(diagnostic.message));
        for (const auto& source : sources_) {
            const auto index = static_cast<std::size_t>(diagnostic.line - source.first_line);
            if (source.file != diagnostic.file || index >= source.lines.size()) continue;
            entry += formatted("\n    {}", trimmed(source.lines[index]));
        }
        if (std::ranges::count(placed_, entry) == 0) placed_.push_back(std::move(entry));
    }

    void add_unplaced(std::string_view message) {
        auto entry = formatted("{}: error: {}", sources_.front().file, message);
        if (std::ranges::count(unplaced_, entry) == 0) unplaced_.push_back(std::move(entry));
    }

    [[nodiscard]] bool mentions_internals(const Diagnostic& diagnostic) const {
        return diagnostic.message.find("__kernhost") != npos ||
               diagnostic.message.find("signature_of") != npos ||
               diagnostic.message.find(scratch_folder_) != npos;
    }

    [[nodiscard]] std::string cause_of(const Diagnostic& diagnostic) const {
        if (!mentions_internals(diagnostic)) return ": " + diagnostic.message;
        return ": a kernel must be one function that returns void and takes its parameters by "
               "value, and an instance must give all its template arguments";
    }

    std::string_view scratch_folder_;
    std::vector<Source> sources_;
    std::vector<std::string> placed_;
    std::vector<std::string> unplaced_;
    std::string last_generated_file_;
    bool has_placed_error_ = false;
};

} // namespace

std::string main_file_of(const TranslationUnit& unit) { return Source(unit.text).file; }

std::string readable_diagnostics(std::string_view output, const TranslationUnit& unit,
                                 std::string_view scratch_folder) {
    Report report(unit, scratch_folder);
    for (const auto& line : split(output, '\n')) report.add(line);
    return report.text();
}

} // namespace kernhost::cpu
