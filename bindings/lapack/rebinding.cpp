#include "rebinding.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <span>
#include <string>

#include "program.hpp"

// The loader gives addresses as integers.
// NOLINTBEGIN(performance-no-int-to-ptr)
namespace towline::lapack {
namespace {

// An entry of a library's global offset table.
struct Slot {
  void** place;
  void* before;
  bool read_only;
  const Slot* next;
};

// All that have ever been rebound.
constinit std::atomic<const Slot*> slots{nullptr};

uintptr_t page_size() { return sysconf(_SC_PAGESIZE); }

void point(const Slot& slot, void* function) {
  auto* const page =
      reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(slot.place) & -page_size());
  if (slot.read_only && mprotect(page, page_size(), PROT_READ | PROT_WRITE) != 0) return;
  std::atomic_ref(*slot.place).store(function);
  if (slot.read_only) mprotect(page, page_size(), PROT_READ);
}

// The loader protects the whole pages of one segment, once it has filled them in.
bool is_read_only(uintptr_t address) {
  const auto visit = [](dl_phdr_info* info, size_t, void* data) -> int {
    const uintptr_t wanted = *static_cast<uintptr_t*>(data);
    return std::any_of(info->dlpi_phdr, info->dlpi_phdr + info->dlpi_phnum, [&](const auto& part) {
      const uintptr_t begin = info->dlpi_addr + part.p_vaddr;
      return part.p_type == PT_GNU_RELRO && begin <= wanted &&
             wanted < ((begin + part.p_memsz) & -page_size());
    });
  };
  return dl_iterate_phdr(visit, &address) != 0;
}

uintptr_t value_of(const link_map& library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// Not every loader adds the library's base to these.
template <class T>
const T* table_of(const link_map& library, ElfW(Sxword) tag) {
  const uintptr_t value = value_of(library, tag);
  return reinterpret_cast<const T*>(value < library.l_addr ? library.l_addr + value : value);
}

void rebind_table(const link_map& library, void* drop_in, ElfW(Sxword) tag, ElfW(Sxword) size_tag) {
  const auto* const symbols = table_of<Elf64_Sym>(library, DT_SYMTAB);
  const auto* const names = table_of<char>(library, DT_STRTAB);
  for (const Elf64_Rela& relocation : std::span(table_of<Elf64_Rela>(library, tag),
                                                value_of(library, size_tag) / sizeof(Elf64_Rela))) {
    const Elf64_Sym& symbol = symbols[ELF64_R_SYM(relocation.r_info)];
    const std::string_view name = names + symbol.st_name;
    if (symbol.st_shndx != SHN_UNDEF || name.find("cblas_") == std::string_view::npos) continue;
    void* const ours = dlsym(drop_in, names + symbol.st_name);
    const uintptr_t address = library.l_addr + relocation.r_offset;
    auto** const place = reinterpret_cast<void**>(address);
    if (ours == nullptr || is_in_a_drop_in(*place)) continue;
    prefer(std::string(name), *place);
    slots = new Slot{place, *place, is_read_only(address), slots};
    point(*slots, ours);
  }
}

}  // namespace

void rebind(const char* path) {
  // Neither is closed, since each will point into the other.
  void* const library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
  void* const drop_in =
      dlopen(library_of(reinterpret_cast<void*>(&rebind)).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  link_map* map = nullptr;
  if (library != nullptr && drop_in != nullptr && dlinfo(library, RTLD_DI_LINKMAP, &map) == 0) {
    rebind_table(*map, drop_in, DT_JMPREL, DT_PLTRELSZ);
    rebind_table(*map, drop_in, DT_RELA, DT_RELASZ);  // which code built with -fno-plt uses
  }
  dlerror();  // NOLINT(concurrency-mt-unsafe): clears this thread's message
}

void undo_rebinding() {
  for (const Slot* slot = slots; slot != nullptr; slot = slot->next) point(*slot, slot->before);
}

bool has_rebound() { return slots != nullptr; }

}  // namespace towline::lapack
// NOLINTEND(performance-no-int-to-ptr)
