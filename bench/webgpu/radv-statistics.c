// Compiles SPIR-V for the card that RADV_FORCE_FAMILY names, which need not be there.
// For each file that it is given, it prints the compiler's statistics as a line of JSON.

#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define TYPE(name) .sType = VK_STRUCTURE_TYPE_##name
#define REQUIRE(call)                                \
  if ((call) < VK_SUCCESS) {                         \
    fprintf(stderr, "error: %.30s failed\n", #call); \
    exit(1);                                         \
  }

enum { kMostBindings = 16, kMostStatistics = 64, kHeaderWords = 5, kOpEntryPoint = 15 };

// With all of the card's features, since Dawn leaves bounds checks to one of them.
static VkDevice OpenDevice(void) {
  VkInstance instance;
  const VkApplicationInfo application = {TYPE(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo wishes = {TYPE(INSTANCE_CREATE_INFO), .pApplicationInfo = &application};
  REQUIRE(vkCreateInstance(&wishes, NULL, &instance));
  VkPhysicalDevice card;
  REQUIRE(vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &card));

  VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR executables = {
      TYPE(PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR)};
  VkPhysicalDeviceRobustness2FeaturesEXT robustness = {TYPE(PHYSICAL_DEVICE_ROBUSTNESS_2_FEATURES_EXT), &executables};
  VkPhysicalDeviceFeatures2 features = {TYPE(PHYSICAL_DEVICE_FEATURES_2), &robustness};
  vkGetPhysicalDeviceFeatures2(card, &features);
  const char* extensions[] = {VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, VK_EXT_ROBUSTNESS_2_EXTENSION_NAME};
  const VkDeviceQueueCreateInfo queue = {TYPE(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1,
                                         .pQueuePriorities = &(float){1}};
  const VkDeviceCreateInfo terms = {TYPE(DEVICE_CREATE_INFO),   &features,
                                    .queueCreateInfoCount = 1,  .pQueueCreateInfos = &queue,
                                    .enabledExtensionCount = 2, .ppEnabledExtensionNames = extensions};
  VkDevice device;
  REQUIRE(vkCreateDevice(card, &terms, NULL, &device));
  return device;
}

static VkPipelineLayout StorageBuffers(VkDevice device) {
  VkDescriptorSetLayoutBinding bindings[kMostBindings];
  for (uint32_t index = 0; index < kMostBindings; index++) {
    bindings[index] =
        (VkDescriptorSetLayoutBinding){index, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
  }
  const VkDescriptorSetLayoutCreateInfo ofSet = {TYPE(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .bindingCount = kMostBindings,
                                                 .pBindings = bindings};
  VkDescriptorSetLayout set;
  REQUIRE(vkCreateDescriptorSetLayout(device, &ofSet, NULL, &set));
  const VkPipelineLayoutCreateInfo ofLayout = {TYPE(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1,
                                               .pSetLayouts = &set};
  VkPipelineLayout layout;
  REQUIRE(vkCreatePipelineLayout(device, &ofLayout, NULL, &layout));
  return layout;
}

static VkPipeline Compile(VkDevice device, VkPipelineLayout layout, const char* path) {
  static uint32_t words[1 << 22];
  FILE* file = fopen(path, "rb");
  const VkShaderModuleCreateInfo ofModule = {TYPE(SHADER_MODULE_CREATE_INFO),
                                             .codeSize = fread(words, 1, sizeof words, file), .pCode = words};
  fclose(file);
  // An instruction's first word has its length above its code. This one's name is its fourth word.
  const uint32_t* instruction = words + kHeaderWords;
  while ((uint16_t)*instruction != kOpEntryPoint) instruction += *instruction >> 16;

  VkComputePipelineCreateInfo ofPipeline = {
      TYPE(COMPUTE_PIPELINE_CREATE_INFO), .flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR,
      .stage = {TYPE(PIPELINE_SHADER_STAGE_CREATE_INFO), .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .pName = (const char*)&instruction[3]},
      .layout = layout};
  REQUIRE(vkCreateShaderModule(device, &ofModule, NULL, &ofPipeline.stage.module));
  VkPipeline pipeline;
  REQUIRE(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &ofPipeline, NULL, &pipeline));
  return pipeline;
}

int main(int count, char** arguments) {
  const VkDevice device = OpenDevice();
  const VkPipelineLayout layout = StorageBuffers(device);
  const PFN_vkGetPipelineExecutableStatisticsKHR statisticsOf =
      (void*)vkGetDeviceProcAddr(device, "vkGetPipelineExecutableStatisticsKHR");
  for (int file = 1; file < count; file++) {
    const VkPipelineExecutableInfoKHR executable = {TYPE(PIPELINE_EXECUTABLE_INFO_KHR),
                                                    .pipeline = Compile(device, layout, arguments[file])};
    VkPipelineExecutableStatisticKHR statistics[kMostStatistics] = {0};
    uint32_t length = kMostStatistics;
    REQUIRE(statisticsOf(device, &executable, &length, statistics));
    for (uint32_t index = 0; index < length; index++) {
      printf("%c\"%s\":%lu", index ? ',' : '{', statistics[index].name, statistics[index].value.u64);
    }
    puts("}");
  }
}
