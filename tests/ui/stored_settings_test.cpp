// The window's settings as version 0.1.0 wrote them. Users still have such files, so the text must not change.

#include <QSettings>

#include "tests/ui/window_fixture.h"
#include "ui/preferences.h"

namespace layoutscope {
namespace {

// clang-format off
constexpr const char* kReleasedSettings = R"ini([General]
descriptions="{\n  \"layoutscope\": 1,\n  \"title\": \"[6].bin\",\n  \"file\": \".\",\n  \"dtype\": \"int16\",\n  \"shape\": \"3\",\n  \"byte-order\": \"big\",\n  \"backend\": \"auto\",\n  \"colour\": {\n    \"by\": \"value\",\n    \"map\": \"automatic\"\n  },\n  \"source\": {\n    \"axes\": [],\n    \"at\": []\n  },\n  \"result\": {\n    \"axes\": [],\n    \"at\": []\n  }\n}\n"
recentFiles=/data/x.bin, /data/model.safetensors
theme=dark
version=1

[geometry]
columns=@ByteArray(\0\0\0\xff\0\0\0\x1\0\0\0\x3\0\0\0\xc8\0\0\x2\x19\0\0\x1\x14\x1\0\0\0\b\x1\0\0\0\x1\0)
panesAndPages=@ByteArray(\0\0\0\xff\0\0\0\x1\0\0\0\x3\0\0\0\x98\0\0\0\x62\0\0\0\xb0\x1\0\0\0\b\x1\0\0\0\x2\0)
window=@ByteArray(\x1\xd9\xd0\xcb\0\x3\0\0\0\0\0\0\0\0\0\0\0\0\x3\xb8\0\0\x2\x33\0\0\0\x2\0\0\0\x2\0\0\x3\xb6\0\0\x2\x31\0\0\0\0\0\0\0\0\x3 \0\0\0\x2\0\0\0\x2\0\0\x3\xb6\0\0\x2\x31)

[hidden]
inspector=false
memoryOrder=true
pages=false
tensorList=false
)ini";
// clang-format on

class StoredSettings : public WindowTest {
protected:
    void SetUp() override {
        WindowTest::SetUp();
        QSettings().setValue("version", 1);  // Makes the file's folder.
        QFile file(QSettings().fileName());
        ASSERT_TRUE(file.open(QIODevice::WriteOnly));
        file.write(kReleasedSettings);
    }
    void TearDown() override { QSettings().clear(); }
};

TEST_F(StoredSettings, KeepTheThemeTheRecentFilesAndTheDescriptions) {
    EXPECT_EQ(rememberedTheme(), ThemeChoice::Dark);
    EXPECT_EQ(recentFiles(), (QStringList{"/data/x.bin", "/data/model.safetensors"}));
    EXPECT_EQ(DescriptionMemory(true).recall("/data/y.bin", {.shape = {6}, .raw = true}).value().input,
              (InputDescription{.dtype = "int16", .shape = "3", .byteOrder = "big"}));
}

TEST_F(StoredSettings, KeepTheSizesAndTheHiddenPanels) {
    // As the program does it, before the window is shown: panels that are laid out already have least sizes.
    Document later;
    MainWindow restored(later);
    restoreGeometry(restored);
    EXPECT_EQ(restored.height(), 560);
    const auto panel = [&](const char* name) { return restored.findChild<QWidget*>(name); };
    EXPECT_TRUE(panel("memoryOrder")->isHidden());
    restored.resize(1280, 720);
    restored.show();
    later.start({});
    settle();
    EXPECT_EQ(panel("tensorList")->width(), 200);
    EXPECT_EQ(panel("inspector")->width(), 276);
    EXPECT_EQ(panel("pages")->height(), 176);
}

}  // namespace
}  // namespace layoutscope
