#include "build_id.h"

#include <link.h>
#include <spdlog/fmt/fmt.h>

#include <cstring>
#include <span>

namespace troupe::kernel {
namespace {

std::string FindInNotes(std::span<const uint8_t> notes, size_t alignment) {
  const auto aligned = [alignment](size_t size) { return (size + alignment - 1) / alignment * alignment; };
  ElfW(Nhdr) note{};
  for (size_t at = 0; at + sizeof note <= notes.size();) {
    std::memcpy(&note, &notes[at], sizeof note);
    const size_t value = aligned(at + sizeof note + note.n_namesz);
    if (note.n_type == NT_GNU_BUILD_ID && std::memcmp(&notes[at + sizeof note], "GNU", 4) == 0) {
      return fmt::format("{:02x}", fmt::join(notes.subspan(value, note.n_descsz), ""));
    }
    at = aligned(value + note.n_descsz);
  }
  return {};
}

// The first object is the program.
int VisitProgram(dl_phdr_info* program, size_t /*size*/, void* result) {
  auto& id = *static_cast<std::string*>(result);
  for (const auto& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
    if (segment.p_type != PT_NOTE || !id.empty()) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const auto* notes = reinterpret_cast<const uint8_t*>(program->dlpi_addr + segment.p_vaddr);
    id = FindInNotes({notes, segment.p_memsz}, segment.p_align == 8 ? 8 : 4);
  }
  return 1;
}

}  // namespace

std::string BuildId() {
  std::string id;
  dl_iterate_phdr(VisitProgram, &id);
  return id;
}

}  // namespace troupe::kernel
