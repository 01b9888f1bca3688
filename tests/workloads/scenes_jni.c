/* The native methods of Scenes.java. */
#include <jni.h>

#define METHOD_SLOT (-3) /* of an interpreted frame, in words from its frame record */

JNIEXPORT void JNICALL Java_shop_Scenes_descend(JNIEnv *env, jclass scenes, jint count);
JNIEXPORT void JNICALL Java_shop_Scenes_tangle(JNIEnv *env, jclass scenes, jint count);

static __attribute__((noinline)) void native_work(jint count)
{
	for (volatile jint i = 0; i < count; i++)
		continue;
}

JNIEXPORT void JNICALL Java_shop_Scenes_descend(JNIEnv *env, jclass scenes, jint count)
{
	(*env)->CallStaticVoidMethod(env, scenes,
				     (*env)->GetStaticMethodID(env, scenes, "climb", "()V"));
	native_work(count);
	__asm__ volatile(""); /* keeps the call from becoming a jump */
}

/* While it works, its interpreted caller's frame has a false method, and is its own caller. */
JNIEXPORT void JNICALL Java_shop_Scenes_tangle(__attribute__((unused)) JNIEnv *env,
					       __attribute__((unused)) jclass scenes, jint count)
{
	void ***own = __builtin_frame_address(0);
	void *volatile *caller = **own;
	void *link = caller[0], *method = caller[METHOD_SLOT];

	caller[0] = caller[METHOD_SLOT] = (void *)caller;
	native_work(count);
	caller[0] = link;
	caller[METHOD_SLOT] = method;
}
