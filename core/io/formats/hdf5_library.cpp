// libhdf5 reads our mapping as a file image. So it takes no lock that would stop the user's program from writing,
// and an image inside a zip needs no copy.

#include "core/io/formats/hdf5_library.h"

#include <hdf5.h>
#include <hdf5_hl.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/base/fail.h"
#include "core/base/limits.h"
#include "core/io/names.h"
#include "core/tensor/dtype_names.h"

namespace layoutscope {
namespace {

/// Far more than a sound file needs to open, or for one of its objects to be described.
constexpr std::int64_t kSecondsForAStep = 5;
/// Chunks of one element each are read ten times as fast as this.
constexpr std::int64_t kFewestElementsASecond = 10'000;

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
    failInHdf5(cause);
}

class Handle {
public:
    explicit Handle(hid_t id) : m_id(checked(id)) {}
    Handle(const Handle&) = delete;
    Handle& operator=(const Handle&) = delete;
    ~Handle() { H5Idec_ref(m_id); }

    operator hid_t() const { return m_id; }

private:
    hid_t m_id;
};

hid_t openImage(std::string_view image) {
    limitChildTo(kSecondsForAStep);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    H5PLset_loading_state(0);  // A file must not make us load code.
    return H5LTopen_file_image(const_cast<char*>(image.data()), image.size(),
                               H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE);
}

/// Empty unless it is one text.
std::string textAttribute(hid_t object, const char* key) {
    if (H5Aexists(object, key) <= 0) return {};
    const Handle attribute(H5Aopen(object, key, H5P_DEFAULT));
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
    std::vector<char> text(std::min<std::size_t>(H5Tget_size(type), kMaxHeaderBytes) + 1);
    if (H5Tget_size(type) < text.size()) checked(H5Aread(attribute, type, text.data()));
    return text.data();
}

std::optional<DType> dtypeOf(hid_t dataset, hid_t type) {
    const auto bits = static_cast<int>(std::min<std::size_t>(H5Tget_size(type), 16) * 8);
    const H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_OPAQUE) {
        // Keras 3 names the type in an attribute.
        const std::optional<DType> named = dtypeFromName(Framework::PyTorch, textAttribute(dataset, "dtype"));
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
    std::size_t fractionStart = 0;
    std::size_t fractionBits = 0;
    checked(H5Tget_fields(type, &unused, &unused, &unused, &fractionStart, &fractionBits));
    if (fractionStart != 0 || H5Tget_norm(type) != H5T_NORM_IMPLIED || H5Tget_order(type) == H5T_ORDER_VAX) {
        return std::nullopt;
    }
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

void checkReadable(hid_t properties) {
    if (H5Pget_layout(properties) == H5D_VIRTUAL || H5Pget_external_count(properties) > 0) {
        fail("its data is in other files, which are not followed");
    }
    for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
        std::array<char, 64> name{};
        const H5Z_filter_t filter =
            H5Pget_filter2(properties, i, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr);
        if (H5Zfilter_avail(filter) <= 0) {
            fail("it is compressed with {} (filter {}); save it with gzip", excerpt(name.data()), filter);
        }
    }
}

/// Throws the reason if it cannot be read, with as much as is known left in `found`.
void describe(hid_t dataset, Hdf5Dataset& found) {
    const Handle space(H5Dget_space(dataset));
    if (H5Sget_simple_extent_type(space) == H5S_NULL) fail("it has neither shape nor data");
    std::array<hsize_t, H5S_MAX_RANK> extents{};
    std::array<hsize_t, H5S_MAX_RANK> mostExtents{};
    const int rank = checked(H5Sget_simple_extent_dims(space, extents.data(), mostExtents.data()));
    for (int axis = 0; axis < rank; ++axis) {
        if (extents[axis] > mostExtents[axis])
            fail("it is damaged: its axis {} has {} indices, and may have {}", axis, extents[axis], mostExtents[axis]);
    }
    const Shape shape(extents.begin(), extents.begin() + rank);
    const std::int64_t count = elementCount(shape);
    found.shape = shape;

    const Handle type(H5Dget_type(dataset));
    const std::optional<DType> dtype = dtypeOf(dataset, type);
    if (!dtype) fail("{} are not supported", describeClass(type));
    const Handle properties(H5Dget_create_plist(dataset));
    checkReadable(properties);

    const H5D_layout_t layout = H5Pget_layout(properties);
    const hsize_t storedBytes = layout == H5D_CHUNKED ? 0 : H5Dget_storage_size(dataset);
    if (storedBytes > 0 && std::cmp_less(storedBytes, bytesFor(*dtype, count))) {
        fail("it is damaged: {} {} does not fit its {} bytes", nameOf(*dtype), shapeText(shape), storedBytes);
    }
    const bool inPlace = layout == H5D_CONTIGUOUS && storedBytes > 0;
    found.facts = {.dtype = *dtype,
                   .bigEndian = H5Tget_order(type) == H5T_ORDER_BE,
                   .chunked = layout == H5D_CHUNKED,
                   .inPlace = inPlace,
                   .offsetBytes = inPlace ? H5Dget_offset(dataset) : 0};
}

#if H5_VERSION_GE(1, 12, 0)
using ObjectInfo = H5O_info1_t;
#else
using ObjectInfo = H5O_info_t;
#endif

/// Reads each object once, however many links lead to it, and then unfolds the names without the library.
class Links {
public:
    explicit Links(hid_t file) : m_access(H5Pcreate(H5P_LINK_ACCESS)) {
        // A soft link's path may pass through an external link.
        const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t, void*) -> herr_t {
            return -1;
        };
        checked(H5Pset_elink_cb(m_access, refuse, nullptr));
        unfold(objectAt(file, "/", H5L_TYPE_HARD, 0), "");
    }

    [[nodiscard]] std::vector<Hdf5Dataset> datasets() && { return std::move(m_datasets); }

private:
    struct Object {
        std::optional<Hdf5Dataset> dataset;
        std::vector<std::pair<std::string, const Object*>> members;
    };

    static Object unreadable(const std::string& reason) { return {.dataset = Hdf5Dataset{.unsupported = reason}}; }

    const Object& objectAt(hid_t group, const std::string& name, H5L_type_t link, std::size_t depth) {
        limitChildTo(kSecondsForAStep);
        if (link != H5L_TYPE_HARD && link != H5L_TYPE_SOFT) return m_elsewhere;
        ObjectInfo info{};
        const herr_t status = H5Oget_info_by_name2(group, name.c_str(), &info, H5O_INFO_BASIC, m_access);
        if (status < 0 && link == H5L_TYPE_SOFT) return m_nowhere;
        checked(status);
        const auto [place, isNew] = m_objects.try_emplace(info.addr);
        Object& object = place->second;
        if (isNew && info.type == H5O_TYPE_GROUP) {
            readMembers(Handle(H5Oopen(group, name.c_str(), m_access)), object, depth);
        } else if (isNew && info.type == H5O_TYPE_DATASET) {
            Hdf5Dataset& dataset = object.dataset.emplace();
            try {
                describe(Handle(H5Oopen(group, name.c_str(), m_access)), dataset);
            } catch (const Error& error) {
                dataset.unsupported = error.what();
            }
        }
        return object;
    }

    void readMembers(hid_t group, Object& object, std::size_t depth) {
        checkNesting(depth);
        using Found = std::vector<std::pair<std::string, H5L_type_t>>;
        Found links;
        // The type of `info` changed in HDF5 1.12.
        const auto keep = [](hid_t, const char* name, const auto* info, void* state) -> herr_t {
            limitChildTo(kSecondsForAStep);
            static_cast<Found*>(state)->emplace_back(name, info->type);
            return static_cast<Found*>(state)->size() > kMaxTensors;
        };
        checked(H5Literate(group, H5_INDEX_NAME, H5_ITER_INC, nullptr, keep, &links));
        checkTensorCount(links.size());
        for (const auto& [name, link] : links) {
            checkHeaderSize(m_linkBytes += kBytesOfALink + name.size());
            object.members.emplace_back(name, &objectAt(group, name, link, depth + 1));
        }
    }

    void unfold(const Object& object, const std::string& name) {
        m_unfoldedBytes += kBytesOfALink + name.size();
        if (m_unfoldedBytes > kMaxHeaderBytes) {
            fail("its links give its objects more names than the limit of {} MB", kMaxHeaderBytes / 1'000'000);
        }
        if (object.dataset) {
            checkTensorCount(m_datasets.size() + 1);
            m_datasets.emplace_back(*object.dataset).name = name;
        }
        if (object.members.empty() || std::ranges::count(m_ancestors, &object) > 0) return;
        limitChildTo(kSecondsForAStep);
        checkNesting(m_ancestors.size());
        m_ancestors.push_back(&object);
        for (const auto& [member, inner] : object.members)
            unfold(*inner, name.empty() ? member : fmt::format("{}/{}", name, member));
        m_ancestors.pop_back();
    }

    static constexpr std::uint64_t kBytesOfALink = 16;

    Handle m_access;
    Object m_elsewhere = unreadable("it is a link to another file, which is not followed");
    Object m_nowhere = unreadable("it is a link that leads to nothing in this file");
    std::map<haddr_t, Object> m_objects;
    std::vector<const Object*> m_ancestors;
    std::vector<Hdf5Dataset> m_datasets;
    std::uint64_t m_linkBytes = 0;
    std::uint64_t m_unfoldedBytes = 0;
};

std::vector<Hdf5Dataset> listHdf5Datasets(std::string_view image) {
    const Handle file(openImage(image));
    return Links(file).datasets();
}

/// @pre `out` is zeroed, since chunks that were never written may be left untouched.
void readHdf5Dataset(std::string_view image, const std::string& name, std::span<std::byte> out) {
    const Handle file(openImage(image));
    const Handle dataset(H5Dopen2(file, name.c_str(), H5P_DEFAULT));
    const hssize_t count = checked(H5Sget_simple_extent_npoints(Handle(H5Dget_space(dataset))));
    limitChildTo(kSecondsForAStep + count / kFewestElementsASecond);
    checked(H5Dread(dataset, Handle(H5Dget_type(dataset)), H5S_ALL, H5S_ALL, H5P_DEFAULT, out.data()));
}

}  // namespace

std::string answerWithHdf5(const ChildRequest& request) {
    if (request.out.empty() && !request.argument.empty())
        return textAttribute(Handle(openImage(request.input)), request.argument.c_str());
    if (request.out.empty()) return packedDatasets(listHdf5Datasets(request.input));
    readHdf5Dataset(request.input, request.argument, request.out);
    return {};
}

std::optional<std::string> askHdf5Child(const ChildRequest& request) {
    return runInChildProcess([&] { return answerWithHdf5(request); });
}

}  // namespace layoutscope
