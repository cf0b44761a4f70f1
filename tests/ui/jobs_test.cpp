#include <gtest/gtest.h>

#include <QtCore/qtestsupport_core.h>
#include <atomic>
#include <latch>
#include <thread>

#include "ui/document/document.h"

namespace layoutscope {
namespace {

bool finishes(const LatestJob& job) {
    return QTest::qWaitFor([&] { return !job.isBusy(); }, 60'000);
}

void unexpected(const std::string& message) {
    ADD_FAILURE() << message;
}

TEST(LatestJob, DropsAResultThatWasOvertakenOnItsWay) {
    std::vector<int> delivered;
    std::latch firstHasRun(1);
    LatestJob job;
    job.start(
        [&](const PassControl&) {
            firstHasRun.count_down();
            return [&] { delivered.push_back(1); };
        },
        unexpected);
    firstHasRun.wait();
    job.start([&](const PassControl&) { return [&] { delivered.push_back(2); }; }, unexpected);
    ASSERT_TRUE(finishes(job));
    EXPECT_EQ(delivered, std::vector{2});
}

TEST(LatestJob, ReportsWhatTheWorkThrows) {
    std::string failure;
    LatestJob job;
    job.start([](const PassControl&) -> LatestJob::Delivery { throw Error("no room"); },
              [&](const std::string& message) { failure = message; });
    ASSERT_TRUE(finishes(job));
    EXPECT_EQ(failure, "no room");
}

TEST(LatestJob, StopsAndWaitsForItsWorkWhenDestroyed) {
    std::latch started(1);
    std::atomic<bool> stopped = false;
    {
        LatestJob job;
        job.start(
            [&](const PassControl& control) -> LatestJob::Delivery {
                started.count_down();
                while (!control.stop.stop_requested()) std::this_thread::yield();
                stopped = true;
                throw Cancelled();
            },
            unexpected);
        started.wait();
    }
    EXPECT_TRUE(stopped);
}

TEST(LatestJob, NewWorkDoesNotWaitForOldWorkThatIsStuck) {
    std::latch started(1);
    std::latch released(1);
    int delivered = 0;
    LatestJob job;
    job.start(
        [&](const PassControl&) {
            started.count_down();
            released.wait();
            return [&] { delivered = 1; };
        },
        unexpected);
    started.wait();
    job.start([&](const PassControl&) { return [&] { delivered = 2; }; }, unexpected);
    EXPECT_TRUE(finishes(job));
    released.count_down();
    EXPECT_EQ(delivered, 2);
}

TEST(LatestJob, DeliversNothingOnceItIsDestroyed) {
    std::latch posted(1);
    int deliveries = 0;
    {
        LatestJob job;
        job.start(
            [&](const PassControl& control) {
                LatestJob::deliver(control.stop, [&] { ++deliveries; });
                posted.count_down();
                return [&] { ++deliveries; };
            },
            unexpected);
        posted.wait();
    }
    QTest::qWait(10);
    EXPECT_EQ(deliveries, 0);
    EXPECT_FALSE(LatestJob::anyBusy());
}

TEST(Document, ShowsOnlyTheNewestOfManyChanges) {
    Document document;
    std::vector<std::string> shown;
    QObject::connect(&document, &Document::sceneChanged,
                     [&] { shown.push_back(document.scene()->conversion.layout.text()); });
    document.start({});
    for (const char* layout : {"NHWC", "nonsense", "FRACTAL_Z", "HWCN"}) {
        Settings settings = document.settings();
        settings.target.to = layout;
        document.apply(settings);
    }
    ASSERT_TRUE(QTest::qWaitFor([&] { return !document.activity(); }, 60'000));
    EXPECT_EQ(shown, std::vector<std::string>{"HWCN"});
    EXPECT_FALSE(document.problem());
}

TEST(Document, SaysSoWhenAConversionIsCancelled) {
    Document document;
    document.start({});
    document.cancel();
    EXPECT_FALSE(document.activity());
    EXPECT_NE(document.problem().value().message.find("cancelled"), std::string::npos);
}

}  // namespace
}  // namespace layoutscope
