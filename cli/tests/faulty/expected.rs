//! What the battery must make of each planted fault.

use hallmark_evidence::faults::Fault;
use strum::VariantArray;

pub struct Expected {
    pub product: &'static str,
    /// The check that must fail.
    pub check: &'static str,
    /// The rule under which it must.
    pub rule: &'static str,
    /// The most requests that the shrunk case may have.
    pub requests: usize,
    /// Checks that must still pass, with commas.
    pub unrelated: &'static str,
    /// The value of `--emulator`, if the fault shows on no fixture.
    pub emulators: Option<&'static str>,
}

impl Expected {
    fn on(self, emulators: &'static str) -> Self {
        Self { emulators: Some(emulators), ..self }
    }
}

/// Every fault that some check must catch.
pub fn all() -> impl Iterator<Item = (Fault, Expected)> {
    Fault::VARIANTS.iter().filter_map(|fault| Some((*fault, expected(*fault)?)))
}

fn expected(fault: Fault) -> Option<Expected> {
    use Fault::*;
    let [span, benchkit, proving] = ["span", "benchkit", "proving"].map(|product| {
        move |check, rule, requests, unrelated| Expected {
            product,
            check,
            rule,
            requests,
            unrelated,
            emulators: None,
        }
    });
    Some(match fault {
        RefusesLongChains => span("S1", "wrongly-refused", 14, "S2,S10"),
        FoldsTheCaseOfCaps => span("S2", "wrongly-accepted", 2, "S1,S3"),
        JudgesTheLastRowFirst => span("S2", "wrong-refusal", 2, "S1,S6"),
        CountsRefusedSpawns => span("S2", "refusal-changed-state", 2, "S1,S8"),
        KeepsNoComparisonInReceipts => span("S2", "journal-incomplete", 2, "S3,S10"),
        AllowsOneSlotTooMany => span("S3", "wrongly-accepted", 2, "S2,S16"),
        CountsOnlyDirectChildren => span("S4", "wrongly-accepted", 4, "S2,S5"),
        AsksOnlyTheParentAndTheRoot => span("S4", "wrongly-accepted", 6, "S3,S5"),
        RevokesWithoutDescendants => span("S5", "wrongly-accepted", 4, "S3,S4"),
        ExpiresASecondLate => span("S6", "wrongly-accepted", 4, "S2,S3"),
        TakesAnyChildForACheck => span("S7", "wrongly-accepted", 5, "S1,S2"),
        BindsACheckToNoCapabilities => span("S7", "wrongly-accepted", 5, "S1,S2"),
        RecordsAnotherComparison => span("S8", "journal-incomplete", 3, "S1,S2"),
        IgnoresNarrowedAncestors => span("S9", "wrong-answer", 5, "S2,S4"),
        ChecksHashesAndNoSignatures => span("S10", "wrongly-accepted", 1, "S2,S3"),
        RegistersRootsOfOtherLedgers => span("S10", "wrongly-accepted", 1, "S11,S16"),
        HoldsPresentedLinksToTheRoot => span("S11", "wrong-answer", 3, "S2,S10"),
        ExportsNoLinks => span("S11", "wrong-answer", 4, "S2,S10"),
        OffersAgentsEveryTool => span("S12", "wrong-tools", 1, "S1,S20"),
        TakesTrueForOne => span("S13", "wrongly-accepted", 9, "S2,S17"),
        PanicsOnOddLinks => span("S13", "internal-error", 9, "S2,S11"),
        LeavesRefusalsUnmarked => span("S13", "bad-envelope", 9, "S1,S8"),
        TrustsItsIndex => span("S14", "tampering-unseen", 8, "S1,S11"),
        TakesAnySignerForTheLedger => span("S14", "tampering-unseen", 8, "S10,S16"),
        KeepsTheWindowASecondTooLong => span("S15", "wrongly-refused", 3, "S3,S6"),
        LetsDepthSkipAStep => span("S15", "wrongly-accepted", 2, "S2,S9"),
        ListsEveryTool => span("S22", "wrong-tools", 1, "S1,S12"),
        TrimsADelegationInSilence => span("S22", "wrongly-accepted", 2, "S2,S24"),
        ComparesPathsAsText => span("S23", "wrongly-accepted", 2, "S2,S24"),
        FollowsNoLinks => span("S23", "wrongly-accepted", 2, "S2,S24"),
        PassesOverAMissingArgument => span("S23", "wrongly-accepted", 1, "S2,S24"),
        ComparesHostsAsText => span("S23", "wrongly-accepted", 2, "S2,S24"),
        ChargesOnlyTheCaller => span("S24", "wrongly-accepted", 5, "S2,S22"),
        ChargesForRefusals => span("S24", "wrong-answer", 3, "S2,S22"),
        ClosesWithoutDescendants => span("S25", "wrongly-accepted", 4, "S5,S24"),
        KeepsTheSlotsOfTheExpired => span("S25", "wrongly-refused", 8, "S6,S24"),
        ForwardsBeforeItCharges => span("S26", "acknowledged-lost", 12, "S2,S19"),
        JournalsArguments => span("S27", "secret-exposed", 6, "S2,S24"),
        AcceptsAnyApproval => span("S16", "wrongly-accepted", 2, "S5,S10"),
        IgnoresTheApprovedBudgets => span("S16", "wrongly-accepted", 2, "S5,S20"),
        TakesAHashForAKey => span("S17", "wrongly-refused", 4, "S1,S10"),
        QuotesTheSecretItRefuses => span("S17", "secret-exposed", 9, "S2,S13"),
        FreesAClosedNodesSlotAgainAtRevocation => span("S18", "wrong-answer", 8, "S3,S4"),
        TreatsACheckAsAReservation => span("S19", "wrongly-accepted", 5, "S1,S3"),
        JudgesBeforeItLocks => span("S19", "wrongly-accepted", 40, "S3,S4"),
        TrustsWhoeverSignedARoot => span("S20", "wrongly-accepted", 1, "S1,S16"),
        LetsApprovalsBeReplayed => span("S20", "wrongly-accepted", 3, "S5,S16"),
        LetsAConfinedNodeCloseItself => span("S20", "wrongly-accepted", 3, "S3,S12"),
        LetsAClosedNodeActAsItsChild => span("S20", "wrongly-accepted", 8, "S3,S12"),
        SavesOnlyAtExit => span("S21", "acknowledged-lost", 27, "S1,S3"),
        ComparesOnlyACheckpointsLength => span("S21", "tampering-unseen", 8, "S1,S14"),
        ReceiptsOnlyChangingCalls => span("U7", "journal-incomplete", 11, "S1,S2"),
        DoesNotChainReceipts => span("U7", "journal-broken", 11, "S2,S3"),
        KeepsItsKeyInTheJournal => span("U4", "secret-exposed", 33, "S1,U7"),
        CountersignsTheCardAndNotTheReceipt => benchkit("B1", "wrong-answer", 9, "B2,B6"),
        LetsACallerLowerTheSample => benchkit("B2", "wrong-answer", 8, "B3,B6"),
        TakesAnHonestFailureForALie => benchkit("B3", "wrong-answer", 8, "B2,B6"),
        DrawsAnewForAKnownNonce => benchkit("B4", "wrong-answer", 8, "B2,B6"),
        DoesNotHashTheFace => benchkit("B5", "wrongly-accepted", 7, "B2,B6"),
        QueuesNoEarlySample => benchkit("B6", "wrong-answer", 8, "B2,B7"),
        MakesNoncesWithoutEntropy => benchkit("B7", "wrong-answer", 15, "B2,B6"),
        ForgetsASampleThatWasNeverRun => benchkit("B8", "wrong-answer", 7, "B2,B4"),
        VerifiesACardWithoutHooks => benchkit("B9", "wrong-answer", 7, "B2,B10"),
        RunsFlakyChecksAnyway => benchkit("B10", "wrong-answer", 7, "B2,B11"),
        RunsHooksWithoutTheirSecrets => benchkit("B11", "wrong-answer", 7, "B2,B10"),
        RanksUnverifiableAboveDivergent => benchkit("B12", "wrong-answer", 13, "B2,B10"),
        ForgetsDowngrades => benchkit("B13", "wrong-answer", 9, "B2,B6"),
        JudgesHostsByTheirStart => benchkit("B14", "wrongly-accepted", 3, "B2,B6"),
        DecodesOnlyOnce => benchkit("B14", "wrongly-accepted", 3, "B2,B6"),
        NeverDrawsTheLastCheck => benchkit("B15", "wrong-answer", 3, "B2,B6"),
        AdmitsAnEmptyToken => benchkit("B16", "wrongly-accepted", 15, "B2,B6"),
        RecordsAfterTheSeal => benchkit("B17", "wrongly-accepted", 7, "B2,B13"),
        DoesNotCountOutcomes => benchkit("B18", "wrongly-accepted", 14, "B2,B7"),
        BelievesTheCardsPlan => benchkit("B19", "wrong-answer", 4, "B2,B12"),
        MetersTwice => benchkit("U7", "journal-incomplete", 11, "B2,B6"),
        RunsStraightAfterALoad => proving("T01", "wrong-answer", 6, "T04,T05"),
        LeavesRefusalsOutOfThePack => proving("T02", "journal-incomplete", 12, "T01,T03"),
        ComparesOnlySizes => proving("T02", "wrong-refusal", 7, "T01,T04"),
        KeepsAPinAtItsLastInstant => proving("T03", "wrong-refusal", 3, "T01,T02"),
        JudgesTheTargetBeforeTheBytes => proving("T03", "wrong-refusal", 3, "T01,T02"),
        IgnoresWhoseMandateItIs => proving("T04", "wrongly-accepted", 1, "T01,T03"),
        LetsAHigherTierImplyALower => proving("T05", "wrong-refusal", 3, "T01,T04"),
        CountsCapsByTheProcess => proving("T06", "wrongly-accepted", 7, "T01,T05"),
        LeasesOnlyWithinAProcess => proving("T07", "wrongly-accepted", 3, "T01,T06"),
        FailsAWriteThatWasRevokedMeanwhile => proving("T08", "wrongly-refused", 4, "T01,T09"),
        QueuesPowerBehindAWrite => proving("T09", "wrongly-accepted", 5, "T01,T05"),
        TakesAnArmOfAnySession => proving("T10", "wrongly-accepted", 7, "T01,T05"),
        OverwritesACapture => proving("T10", "wrongly-accepted", 7, "T01,T05"),
        JudgesOnlyARangesFirstByte => proving("T11", "wrong-refusal", 4, "T01,T02"),
        LetsLoadedCodeBePatched => proving("T11", "wrongly-accepted", 6, "T01,T02"),
        SealsADeadSessionWithoutAGap => proving("T12", "journal-incomplete", 5, "T01,T13"),
        TrustsAnySignerOfAPack => proving("T13", "wrong-answer", 1, "T01,T16"),
        TrustsAPacksSummary => proving("T13", "wrong-answer", 1, "T01,T16"),
        ChangesABoardWithoutItsIntent => proving("T14", "refusal-changed-state", 5, "T01,T02"),
        ForgetsAnEvidenceFailure => proving("T14", "wrongly-accepted", 5, "T01,T02"),
        TakesTheClassFromABoardsName => proving("T15", "wrong-answer", 8, "T01,T13"),
        CountsAnEarlierImagesConsole => proving("T16", "wrong-answer", 11, "T01,T13"),
        CountsWhatTheAgentWrote => proving("T16", "wrong-answer", 13, "T01,T13"),
        FollowsLinks => proving("T17", "wrongly-accepted", 3, "T01,T02"),
        KeepsTheLoadOverASystemReset => proving("T18", "wrong-answer", 5, "T01,T05"),
        ReceiptsNoReadOfAPin => proving("U7", "journal-incomplete", 40, "T01,T02"),
        LeavesItsEmulatorBehind => proving("T12", "emulator-left", 3, "T01,T02").on("qemu"),
        ReadsRenodesRegistersBackwards => {
            proving("T19", "wrong-answer", 20, "T02,T04").on("qemu,renode")
        }
        TakesConsoleInputUnderT0 => proving("T05", "wrong-refusal", 9, "T01,T04"),
        KeepsAnEarlierImagesMemory => proving("T20", "wrong-answer", 9, "T01,T02"),
        StartsARevokedImage => proving("T20", "wrongly-accepted", 5, "T01,T03"),
        AllowsEveryFaultIfItAllowsOne => proving("T21", "wrong-answer", 9, "T01,T16"),
        TakesAnyReturnForARecovery => proving("T21", "wrong-answer", 10, "T02,T04").on("qemu"),
        TakesEveryExceptionForAFault => proving("T21", "wrong-answer", 10, "T02,T04").on("qemu"),
        ForgivesAHandlerThatExits => proving("T21", "wrong-answer", 10, "T02,T04").on("qemu"),
        PassesOverAReset => proving("T21", "wrong-answer", 10, "T02,T04").on("qemu"),
        IgnoresAnExitStatus => proving("T22", "wrong-answer", 8, "T01,T21"),
        OpensAnyFileForFirmware => proving("T22", "wrongly-accepted", 8, "T02,T04").on("qemu"),
        CountsAnEcho => proving("T23", "wrong-answer", 11, "T01,T16"),
        LeavesRegistersOutOfThePack => proving("T23", "journal-incomplete", 6, "T01,T02"),
        TrustsAnyBuildKey => proving("T24", "wrongly-accepted", 4, "T01,T03"),
        EndsALeaseOnlyAtTheNextCall => proving("T25", "journal-incomplete", 6, "T01,T07"),
        ListsNoSessions => proving("T25", "wrong-answer", 4, "T01,T07"),
        NamesItsFileOtherwise => return None,
    })
}
