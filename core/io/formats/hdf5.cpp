// libhdf5 reads our mapping as a file image. So it takes no lock that would stop the user's program from writing,
// and an image inside a zip needs no copy.

#include "core/io/formats/hdf5.h"

#include <hdf5.h>
#include <hdf5_hl.h>

#include <mutex>

#include "core/base/fail.h"
#include "core/io/formats/readers.h"
#include "core/io/names.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

constexpr std::string_view kMagic = "\x89HDF\r\n\x1A\n";

/// Held around all use of the library, which is not always built for threads.
[[nodiscard]] std::unique_lock<std::recursive_mutex> lockLibrary() {
    static std::recursive_mutex mutex;
    std::unique_lock lock(mutex);
    H5dont_atexit();  // After a damaged file, its clean-up prints pages of complaints.
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    H5PLset_loading_state(0);  // A file must not make us load code.
    return lock;
}

/// Passes a result on, or throws with the library's innermost message.
template <typename Result>
Result checked(Result result) {
    if (result >= 0) return result;
    std::string cause;
    const auto keepFirst = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
        if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
        return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keepFirst, &cause);
    fail("it is damaged, or needs a newer HDF5 library than " H5_PACKAGE_VERSION "{}{}", cause.empty() ? "" : ": ",
         cause);
}

class Handle {
public:
    explicit Handle(hid_t id) : m_id(checked(id)) {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() {
        const auto lock = lockLibrary();
        H5Idec_ref(m_id);
    }

    operator hid_t() const { return m_id; }

private:
    hid_t m_id;
};

/// After a user block, the superblock is at 512, 1024, 2048...
std::optional<std::size_t> findSuperblock(std::string_view bytes) {
    for (std::size_t at = 0; at < bytes.size(); at = std::max<std::size_t>(512, 2 * at)) {
        if (bytes.substr(at).starts_with(kMagic)) return at;
    }
    return std::nullopt;
}

/// The library would only say that it cannot open the image.
void checkLength(std::string_view bytes) {
    const std::optional<std::size_t> superblock = findSuperblock(bytes);
    if (!superblock) fail("it has no HDF5 signature");
    ByteReader reader(bytes);
    reader.take(*superblock + kMagic.size());
    const int version = reader.read<std::uint8_t>();
    reader.take(version < 2 ? 4 : 0);
    if (reader.read<std::uint8_t>() != sizeof(std::uint64_t)) return;
    reader.take((version == 0 ? 10 : version == 1 ? 14 : 2) + 2 * sizeof(std::uint64_t));
    const auto end = reader.read<std::uint64_t>();
    if (end > bytes.size()) throw CutOff("by its header the file", end, bytes.size());
}

struct Image {
    explicit Image(SharedStorage bytes)
        : storage(std::move(bytes)),
          file(H5LTopen_file_image(const_cast<std::byte*>(storage->bytes().data()), storage->bytes().size(),
                                   H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE)) {}

    SharedStorage storage;
    Handle file;
};

/// Keras 3 names the type of an opaque dataset in an attribute.
std::string dtypeAttribute(hid_t dataset) {
    if (H5Aexists(dataset, "dtype") <= 0) return {};
    const Handle attribute(H5Aopen(dataset, "dtype", H5P_DEFAULT));
    const Handle type(H5Aget_type(attribute));
    if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(Handle(H5Aget_space(attribute))) != 1)
        return {};
    if (H5Tis_variable_str(type) > 0) {
        char* text = nullptr;
        checked(H5Aread(attribute, type, static_cast<void*>(&text)));
        std::string name = text != nullptr ? text : "";
        H5free_memory(text);
        return name;
    }
    std::array<char, 64> text{};
    if (H5Tget_size(type) < text.size()) checked(H5Aread(attribute, type, text.data()));
    return text.data();
}

std::optional<DType> dtypeOf(hid_t dataset, hid_t type) {
    const auto bits = static_cast<int>(std::min<std::size_t>(H5Tget_size(type), 16) * 8);
    const H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_OPAQUE) {
        const std::optional<DType> named = dtypeFromName(Framework::PyTorch, dtypeAttribute(dataset));
        return named && bitsOf(*named) == bits ? named : std::nullopt;
    }
    if (kind == H5T_ENUM) {
        std::array<char, 16> value{};
        const bool isBool = bits == 8 && H5Tget_nmembers(type) == 2 && H5Tenum_valueof(type, "TRUE", value.data()) >= 0;
        return isBool && value[0] == 1 ? DType::Bool : dtypeOf(dataset, Handle(H5Tget_super(type)));
    }
    if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || static_cast<int>(H5Tget_precision(type)) != bits)
        return std::nullopt;
    if (kind == H5T_INTEGER) return dtypeFromDlPack(H5Tget_sign(type) == H5T_SGN_NONE ? 1 : 0, bits);
    std::size_t unused = 0;
    std::size_t fractionBits = 0;
    checked(H5Tget_fields(type, &unused, &unused, &unused, &unused, &fractionBits));
    for (const DType dtype : {DType::Float16, DType::BFloat16, DType::Float32, DType::Float64}) {
        const NumberFormat format = formatOf(dtype);
        if (format.bits == bits && format.fractionBits == fractionBits &&
            std::cmp_equal(format.bias, H5Tget_ebias(type))) {
            return dtype;
        }
    }
    return std::nullopt;
}

std::string_view describeClass(hid_t type) {
    switch (H5Tget_class(type)) {
        case H5T_STRING:
            return "strings";
        case H5T_COMPOUND:
            return "compound elements (records or complex numbers)";
        case H5T_OPAQUE:
            return "opaque elements";
        case H5T_VLEN:
            return "elements of varying length";
        default:
            return "elements of this HDF5 type";
    }
}

std::string whyUnreadable(hid_t properties) {
    if (H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) > 0) {
        return "its data is in other files, which are not followed";
    }
    for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
        std::array<char, 64> name{};
        const H5Z_filter_t filter =
            H5Pget_filter2(properties, i, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
        if (H5Zfilter_avail(filter) <= 0) {
            return fmt::format("it is compressed with {} (filter {}); save it with gzip", excerpt(name.data()), filter);
        }
    }
    return {};
}

StoredArray readDataset(const Image& image, const std::string& name, StoredArray array) {
    auto buffer = std::make_shared<Buffer>(bytesFor(array.dtype, elementCount(array.shape)));
    const auto lock = lockLibrary();
    image.storage->checkIntact();
    const Handle dataset(H5Dopen2(image.file, name.c_str(), H5P_DEFAULT));
    std::ranges::fill(buffer->writable(), std::byte{});  // Chunks that were never written may be left untouched.
    checked(H5Dread(dataset, Handle(H5Dget_type(dataset)), H5S_ALL, H5S_ALL, H5P_DEFAULT, buffer->writable().data()));
    image.storage->checkIntact();
    array.storage = buffer;
    return array;
}

TensorEntry entryOf(const std::shared_ptr<Image>& image, const std::string& name) {
    const Handle dataset(H5Dopen2(image->file, name.c_str(), H5P_DEFAULT));
    const Handle space(H5Dget_space(dataset));
    if (H5Sget_simple_extent_type(space) == H5S_NULL)
        return unsupportedEntry(name, {}, "it has neither shape nor data");
    std::array<hsize_t, H5S_MAX_RANK> extents{};
    const int rank = checked(H5Sget_simple_extent_dims(space, extents.data(), nullptr));
    const Shape shape(extents.begin(), extents.begin() + rank);

    const Handle type(H5Dget_type(dataset));
    const std::optional<DType> dtype = dtypeOf(dataset, type);
    if (!dtype) return unsupportedEntry(name, shape, fmt::format("{} are not supported", describeClass(type)));
    const Handle properties(H5Dget_create_plist(dataset));
    if (std::string why = whyUnreadable(properties); !why.empty()) return unsupportedEntry(name, shape, std::move(why));

    const bool bigEndian = H5Tget_order(type) == H5T_ORDER_BE;
    if (H5Pget_layout(properties) == H5D_CONTIGUOUS && H5Dget_storage_size(dataset) > 0) {
        ByteReader reader(viewOf(image->storage->bytes()));
        reader.take(H5Dget_offset(dataset), excerpt(name));
        const std::string_view data = reader.take(bytesFor(*dtype, elementCount(shape)), excerpt(name));
        return denseEntry(name, *dtype, shape, image->storage, data, bigEndian);
    }
    const StoredArray array{.dtype = *dtype, .shape = shape, .bigEndian = bigEndian};
    return decodedEntry(name, *dtype, shape, H5Pget_layout(properties) == H5D_CHUNKED ? "chunked" : "",
                        [image, name, array] { return readDataset(*image, name, array); });
}

Match match(const SourceFile& file) {
    return findSuperblock(file.bytes) ? Match::Certain : Match::No;
}

}  // namespace

const Reader kHdf5Reader{{"hdf5", "HDF5", "*.h5 *.hdf5"}, match, [](const SourceFile& file, Listing& listing) {
                             listHdf5(file.storage, listing);
                         }};

void listHdf5(const SharedStorage& image, Listing& listing) {
    checkLength(viewOf(image->bytes()));
    const auto lock = lockLibrary();
    const auto opened = std::make_shared<Image>(image);
    struct Walk {
        std::vector<std::string> datasets;
        std::size_t depth = 0;
    } walk;
    const auto visit = [](hid_t, const char* name, const H5O_info_t* info, void* state) -> herr_t {
        Walk& found = *static_cast<Walk*>(state);
        if (info->type == H5O_TYPE_DATASET) found.datasets.emplace_back(name);
        found.depth = std::ranges::count(std::string_view(name), '/');
        return found.depth > kMaxNesting || found.datasets.size() > kMaxTensors ? 1 : 0;
    };
    checked(H5Ovisit2(opened->file, H5_INDEX_NAME, H5_ITER_INC, visit, &walk, H5O_INFO_BASIC));
    checkNesting(walk.depth);
    checkTensorCount(walk.datasets.size());
    std::ranges::sort(walk.datasets, naturallyBefore);
    for (const std::string& name : walk.datasets) {
        try {
            addEntry(listing, entryOf(opened, name));
        } catch (const Error& error) {
            addEntry(listing, unsupportedEntry(name, {}, error.what()));
        }
    }
}

}  // namespace layoutscope
