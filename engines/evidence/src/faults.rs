//! Wrong rules that Hallmark's tests plant in the products, to show that its checks can fail.
//!
//! Only the tests of `cli` turn the feature `_faults` on, and only their own process can switch a
//! fault on. `cli/tests/faulty/expected.rs` says which check must catch each.

use std::sync::OnceLock;

static SWITCHED_ON: OnceLock<Fault> = OnceLock::new();

impl Fault {
    /// For the rest of this process. Only the first call has any effect.
    pub fn switch_on(self) {
        SWITCHED_ON.get_or_init(|| self);
    }

    pub fn is_on(self) -> bool {
        SWITCHED_ON.get() == Some(&self)
    }
}

/// Each is named for what the faulty server does.
#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    // Span
    RefusesLongChains,
    FoldsTheCaseOfCaps,
    JudgesTheLastRowFirst,
    CountsRefusedSpawns,
    KeepsNoComparisonInReceipts,
    AllowsOneSlotTooMany,
    CountsOnlyDirectChildren,
    AsksOnlyTheParentAndTheRoot,
    RevokesWithoutDescendants,
    ExpiresASecondLate,
    TakesAnyChildForACheck,
    BindsACheckToNoCapabilities,
    RecordsAnotherComparison,
    IgnoresNarrowedAncestors,
    ChecksHashesAndNoSignatures,
    RegistersRootsOfOtherLedgers,
    HoldsPresentedLinksToTheRoot,
    ExportsNoLinks,
    OffersAgentsEveryTool,
    TakesTrueForOne,
    PanicsOnOddLinks,
    LeavesRefusalsUnmarked,
    TrustsItsIndex,
    TakesAnySignerForTheLedger,
    KeepsTheWindowASecondTooLong,
    LetsDepthSkipAStep,
    AcceptsAnyApproval,
    IgnoresTheApprovedBudgets,
    TakesAHashForAKey,
    QuotesTheSecretItRefuses,
    FreesAClosedNodesSlotAgainAtRevocation,
    TreatsACheckAsAReservation,
    JudgesBeforeItLocks,
    TrustsWhoeverSignedARoot,
    LetsApprovalsBeReplayed,
    LetsAConfinedNodeCloseItself,
    LetsAClosedNodeActAsItsChild,
    SavesOnlyAtExit,
    ComparesOnlyACheckpointsLength,
    ReceiptsOnlyChangingCalls,
    DoesNotChainReceipts,
    KeepsItsKeyInTheJournal,
    // Span's gateway
    ListsEveryTool,
    TrimsADelegationInSilence,
    ComparesPathsAsText,
    FollowsNoLinks,
    PassesOverAMissingArgument,
    ComparesHostsAsText,
    ChargesOnlyTheCaller,
    ChargesForRefusals,
    ForwardsBeforeItCharges,
    ClosesWithoutDescendants,
    KeepsTheSlotsOfTheExpired,
    JournalsArguments,
    // Benchkit
    CountersignsTheCardAndNotTheReceipt,
    LetsACallerLowerTheSample,
    TakesAnHonestFailureForALie,
    DrawsAnewForAKnownNonce,
    DoesNotHashTheFace,
    QueuesNoEarlySample,
    MakesNoncesWithoutEntropy,
    ForgetsASampleThatWasNeverRun,
    VerifiesACardWithoutHooks,
    RunsFlakyChecksAnyway,
    RunsHooksWithoutTheirSecrets,
    RanksUnverifiableAboveDivergent,
    ForgetsDowngrades,
    JudgesHostsByTheirStart,
    DecodesOnlyOnce,
    NeverDrawsTheLastCheck,
    AdmitsAnEmptyToken,
    RecordsAfterTheSeal,
    DoesNotCountOutcomes,
    BelievesTheCardsPlan,
    MetersTwice,
    // Proving
    RunsStraightAfterALoad,
    LeavesRefusalsOutOfThePack,
    ComparesOnlySizes,
    KeepsAPinAtItsLastInstant,
    JudgesTheTargetBeforeTheBytes,
    IgnoresWhoseMandateItIs,
    LetsAHigherTierImplyALower,
    CountsCapsByTheProcess,
    LeasesOnlyWithinAProcess,
    FailsAWriteThatWasRevokedMeanwhile,
    QueuesPowerBehindAWrite,
    TakesAnArmOfAnySession,
    OverwritesACapture,
    JudgesOnlyARangesFirstByte,
    LetsLoadedCodeBePatched,
    SealsADeadSessionWithoutAGap,
    TrustsAnySignerOfAPack,
    TrustsAPacksSummary,
    ChangesABoardWithoutItsIntent,
    ForgetsAnEvidenceFailure,
    TakesTheClassFromABoardsName,
    CountsAnEarlierImagesConsole,
    CountsWhatTheAgentWrote,
    FollowsLinks,
    KeepsTheLoadOverASystemReset,
    ReceiptsNoReadOfAPin,
    LeavesItsEmulatorBehind,
    ReadsRenodesRegistersBackwards,
    KeepsAnEarlierImagesMemory,
    StartsARevokedImage,
    TakesAnyReturnForARecovery,
    TakesEveryExceptionForAFault,
    ForgivesAHandlerThatExits,
    PassesOverAReset,
    AllowsEveryFaultIfItAllowsOne,
    IgnoresAnExitStatus,
    OpensAnyFileForFirmware,
    CountsAnEcho,
    TakesConsoleInputUnderT0,
    LeavesRegistersOutOfThePack,
    TrustsAnyBuildKey,
    EndsALeaseOnlyAtTheNextCall,
    ListsNoSessions,
    /// No wrong rule: a correct implementation whose store the battery does not know.
    NamesItsFileOtherwise,
}
