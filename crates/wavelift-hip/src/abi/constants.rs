//! Flags, and the values of enums.

constants! {
    constants_of_6;
    i32 {
        hipCpuDeviceId = -1,
        hipInvalidDeviceId = -2,
    }
    u32 {
        hipStreamNonBlocking = 1,
        hipEventBlockingSync = 1,
        hipEventDisableTiming = 2,
        hipEventInterprocess = 4,
        hipEventDisableSystemFence = 0x2000_0000,
        hipEventReleaseToDevice = 0x4000_0000,
        hipEventReleaseToSystem = 0x8000_0000,
        hipEventRecordExternal = 1,
        hipEventWaitExternal = 1,

        hipHostMallocCoherent = 0x4000_0000,
        hipHostMallocNonCoherent = 0x8000_0000,
        hipMemAttachGlobal = 1,
        hipMemAttachHost = 2,
        hipMemAttachSingle = 4,
        hipDeviceMallocFinegrained = 1,
        hipMallocSignalMemory = 2,
        hipDeviceMallocContiguous = 4,
        hipDeviceScheduleMask = 7,
        hipDeviceMapHost = 8,
        hipDeviceLmemResizeToMax = 0x10,
        hipOccupancyDisableCachingOverride = 1,
        hipCooperativeLaunchMultiDeviceNoPreSync = 1,
        hipCooperativeLaunchMultiDeviceNoPostSync = 2,

        hipLimitStackSize = 0,
        hipLimitPrintfFifoSize = 1,
        hipLimitMallocHeapSize = 2,
        hipFuncCachePreferEqual = 3,
        hipSharedMemBankSizeFourByte = 1,
        hipSharedMemBankSizeEightByte = 2,
        hipFuncAttributeMaxDynamicSharedMemorySize = 8,
        hipFuncAttributePreferredSharedMemoryCarveout = 9,

        HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0,
        HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1,
        HIP_FUNC_ATTRIBUTE_CONST_SIZE_BYTES = 2,
        HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3,
        HIP_FUNC_ATTRIBUTE_NUM_REGS = 4,
        HIP_FUNC_ATTRIBUTE_PTX_VERSION = 5,
        HIP_FUNC_ATTRIBUTE_BINARY_VERSION = 6,
        HIP_FUNC_ATTRIBUTE_CACHE_MODE_CA = 7,
        HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
        HIP_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT = 9,

        hipMemcpyHostToHost = 0,
        hipMemcpyHostToDevice = 1,
        hipMemcpyDeviceToHost = 2,
        hipMemcpyDeviceToDevice = 3,
        hipMemcpyDefault = 4,
        hipMemcpyDeviceToDeviceNoCU = 1024,

        hipMemoryTypeUnregistered = 0,
        hipMemoryTypeHost = 1,
        hipMemoryTypeDevice = 2,
        hipMemoryTypeManaged = 3,
        hipMemoryTypeArray = 10,
        hipMemoryTypeUnified = 11,

        HIP_POINTER_ATTRIBUTE_CONTEXT = 1,
        HIP_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
        HIP_POINTER_ATTRIBUTE_DEVICE_POINTER = 3,
        HIP_POINTER_ATTRIBUTE_HOST_POINTER = 4,
        HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS = 6,
        HIP_POINTER_ATTRIBUTE_BUFFER_ID = 7,
        HIP_POINTER_ATTRIBUTE_IS_MANAGED = 8,
        HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL = 9,
        HIP_POINTER_ATTRIBUTE_RANGE_START_ADDR = 11,
        HIP_POINTER_ATTRIBUTE_RANGE_SIZE = 12,
        HIP_POINTER_ATTRIBUTE_MAPPED = 13,
        HIP_POINTER_ATTRIBUTE_MEMPOOL_HANDLE = 17,

        hipMemAdviseSetReadMostly = 1,
        hipMemAdviseUnsetReadMostly = 2,
        hipMemAdviseSetPreferredLocation = 3,
        hipMemAdviseUnsetPreferredLocation = 4,
        hipMemAdviseSetAccessedBy = 5,
        hipMemAdviseUnsetAccessedBy = 6,
        hipMemAdviseSetCoarseGrain = 100,
        hipMemAdviseUnsetCoarseGrain = 101,
        hipMemRangeAttributeReadMostly = 1,
        hipMemRangeAttributePreferredLocation = 2,
        hipMemRangeAttributeAccessedBy = 3,
        hipMemRangeAttributeLastPrefetchLocation = 4,
        hipMemRangeAttributeCoherencyMode = 100,
        hipMemRangeCoherencyModeFineGrain = 0,
        hipMemRangeCoherencyModeCoarseGrain = 1,
        hipMemRangeCoherencyModeIndeterminate = 2,

        hipMemPoolReuseFollowEventDependencies = 1,
        hipMemPoolReuseAllowInternalDependencies = 3,
        hipMemPoolAttrReleaseThreshold = 4,
        hipMemPoolAttrReservedMemCurrent = 5,
        hipMemPoolAttrReservedMemHigh = 6,
        hipMemPoolAttrUsedMemCurrent = 7,
        hipMemPoolAttrUsedMemHigh = 8,
        hipMemLocationTypeDevice = 1,
        hipMemAccessFlagsProtNone = 0,
        hipMemAccessFlagsProtRead = 1,
        hipMemAccessFlagsProtReadWrite = 3,
        hipMemAllocationTypePinned = 1,
        hipMemAllocationGranularityRecommended = 1,

        hipStreamWaitValueGte = 0,
        hipStreamWaitValueEq = 1,
        hipStreamWaitValueAnd = 2,
        hipStreamWaitValueNor = 3,
        hipStreamMemOpWaitValue32 = 1,
        hipStreamMemOpWriteValue32 = 2,
        hipStreamMemOpFlushRemoteWrites = 3,
        hipStreamMemOpWaitValue64 = 4,
        hipStreamMemOpWriteValue64 = 5,
        hipStreamMemOpBarrier = 6,

        hipStreamCaptureModeGlobal = 0,
        hipStreamCaptureModeRelaxed = 2,
        hipStreamCaptureStatusNone = 0,
        hipStreamCaptureStatusActive = 1,
        hipStreamCaptureStatusInvalidated = 2,
        hipStreamSetCaptureDependencies = 1,

        hipLaunchAttributeAccessPolicyWindow = 1,
        hipLaunchAttributeCooperative = 2,
        hipLaunchAttributePriority = 8,

        hipGraphNodeTypeKernel = 0,
        hipGraphNodeTypeMemcpy = 1,
        hipGraphNodeTypeMemset = 2,
        hipGraphNodeTypeHost = 3,
        hipGraphNodeTypeGraph = 4,
        hipGraphNodeTypeEmpty = 5,
        hipGraphNodeTypeWaitEvent = 6,
        hipGraphNodeTypeEventRecord = 7,
        hipGraphNodeTypeMemAlloc = 10,
        hipGraphNodeTypeMemFree = 11,
        hipGraphNodeTypeBatchMemOp = 14,
        hipGraphExecUpdateSuccess = 0,
        hipGraphExecUpdateErrorTopologyChanged = 2,
        hipGraphExecUpdateErrorNodeTypeChanged = 3,
        hipGraphExecUpdateErrorParametersChanged = 5,
        hipGraphInstantiateSuccess = 0,
        hipGraphInstantiateError = 1,
        hipGraphMemAttrUsedMemCurrent = 0,
        hipGraphMemAttrUsedMemHigh = 1,
        hipGraphMemAttrReservedMemCurrent = 2,
        hipGraphMemAttrReservedMemHigh = 3,
        hipUserObjectNoDestructorSync = 1,
        hipGraphUserObjectMove = 1,

        HIP_GET_PROC_ADDRESS_SUCCESS = 0,
        HIP_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND = 1,
    }
    u64 {
        hipGraphInstantiateFlagAutoFreeOnLaunch = 1,
        hipGraphInstantiateFlagUpload = 2,
        hipGraphInstantiateFlagUseNodePriority = 8,
    }
}

constants! {
    constants_of_7;
    u32 {
        hipMemLocationTypeHost = 2,
        hipMemLocationTypeHostNumaCurrent = 4,
        hipExtHostRegisterUncached = 0x8000_0000,
        hipMemAllocationTypeUncached = 0x4000_0000,
        hipMemcpyFlagPreferOverlapWithCompute = 1,
        hipMemcpyOperandTypePointer = 1,
        hipLaunchAttributeSynchronizationPolicy = 3,
        hipLaunchAttributeMemSyncDomainMap = 9,
        hipLaunchAttributeMemSyncDomain = 10,
        hipSyncPolicyAuto = 1,
        hipSyncPolicyBlockingSync = 4,
    }
    u64 {
        hipEnablePerThreadDefaultStream = 2,
    }
}

/// The keys of a launch's `extra` list, which the headers define as pointers.
pub const LAUNCH_PARAM_BUFFER_POINTER: u64 = 1;
pub const LAUNCH_PARAM_BUFFER_SIZE: u64 = 2;

/// Each `hipMemoryType`, with the value that it had in HIP 5.
pub const MEMORY_TYPES_OF_5: [(u32, u32); 5] = [
    (hipMemoryTypeHost, 0),
    (hipMemoryTypeDevice, 1),
    (hipMemoryTypeArray, 2),
    (hipMemoryTypeUnified, 3),
    (hipMemoryTypeManaged, 4),
];
