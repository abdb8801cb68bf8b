package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// Tests that run alone spend most of their time waiting, so a run of all is shared out to this many stacks.
const shards = 2

// withOwnStack are the tests that need a stack which no other test has used or will use.
var withOwnStack = []string{"TestChaos", "TestUpgradeFromTheRelease", "TestFleetComesBackAfterAMistakenDelete"}

// mainStories are the tests of `make test`: each feature's main story, and the engine's.
var mainStories = []string{
	"TestTutorial", "TestExamplesBecomeReady", "TestNoSecretLeavesItsStore", "TestApplyingAgainBringsEverythingBack",
	"TestKillJustAfterEachWriteMakesNothingTwice", "TestDescribeShowsEachStep", "TestPlansOfAnEstateComeTrue",
	// onboarding
	"TestTenantsRepoHasAFileForEachCluster", "TestGitRepoOnGiteaGetsItsContentsAndKeepsThem",
	"TestStewardInstallsReportsAndGetsItsRepo", "TestGuideToWorkloadClusters",
	// replication
	"TestTenantFillsItsNamespacesAndFollowsItsSpec", "TestTenantResourceActsAsItsAccountInItsTenant",
	// trust
	"TestBundleIsBuiltOnceAndNeverRewritten",
	// matrix
	"TestUserTalksToHeisenbridgeWhicheverCameFirst",
	// automations
	"TestAutomationFollowsWhatItReadsAndUndoesInReverse", "TestApprovalIsBoundToItsPlanAndGivesNoOtherRight",
	"TestExampleBuckets", "TestNotifierTellsOfAnApprovalAndAHeldUndo",
	// operators
	"TestDependencyIsSharedAndGoesWithItsLastUser",
}

func pattern(tests []string) string { return "^(" + strings.Join(tests, "|") + ")$" }

// runShards starts this program again for each share of the tests.
func runShards(ctx context.Context) error {
	listed, err := exec.CommandContext(ctx, os.Args[0], "-test.list=^Test").Output()
	if err != nil {
		return fmt.Errorf("list the tests: %w", err)
	}
	for _, name := range slices.Concat(mainStories, withOwnStack) {
		if !slices.Contains(strings.Fields(string(listed)), name) {
			return fmt.Errorf("shards_test.go names the test %s, which does not exist", name)
		}
	}
	var shares [shards][]string
	for i, name := range slices.DeleteFunc(strings.Fields(string(listed)), func(name string) bool { return slices.Contains(withOwnStack, name) }) {
		shares[i%shards] = append(shares[i%shards], name)
	}
	var group errgroup.Group
	group.SetLimit(shards)
	for _, names := range slices.Concat(shares[:], slices.Collect(slices.Chunk(withOwnStack, 1))) {
		group.Go(func() error {
			args := append([]string{"-test.parallel=3", "-test.run=" + pattern(names)}, os.Args[1:]...)
			output, err := exec.CommandContext(ctx, os.Args[0], args...).CombinedOutput()
			fmt.Printf("%s\n", bytes.TrimSpace(output))
			return err
		})
	}
	return group.Wait()
}
